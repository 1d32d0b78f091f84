// Writes the status that psview, apstat and psched_fit read, as often as that stays cheap.
#pragma once

#include "psched/daemon/core.h"
#include "psched/daemon/status_outlet.h"

namespace psched::daemon {

class Publisher {
 public:
  // The scheduler must have decided, here and at each publish().
  explicit Publisher(Core& core);

  // With thousands of applications a snapshot takes milliseconds, so each earns a rest.
  Time rested() const { return rested_; }
  void publish();

 private:
  gang::Snapshot snapshot() const;
  gang::AppStatus status_of(const Application& app, Time now) const;
  std::pair<gang::AppState, std::string> state_of(const Application& app) const;
  std::vector<std::string> caveats() const;

  Core& core_;
  Time up_since_;
  Time rested_;
  StatusOutlet<gang::Snapshot> status_;
  StatusOutlet<gang::Capacity> capacity_;
};

}  // namespace psched::daemon
