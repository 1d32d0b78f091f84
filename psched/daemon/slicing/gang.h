// A launched application as the slicer, the monitor and the control thread share it.
#pragma once

#include <atomic>
#include <memory>

#include "kernel_iface/apteam.h"

namespace psched::daemon {

class Gang {
 public:
  Gang(Apid apid, std::shared_ptr<kernel::Apteam> team, Duration in_slices)
      : apid_(apid), team_(std::move(team)), clock_(in_slices.count() * 2) {}

  Apid apid() const { return apid_; }
  const kernel::Apteam& team() const { return *team_; }
  const std::shared_ptr<kernel::Apteam>& shared_team() const { return team_; }

  bool running() const { return (clock_ & 1) != 0; }
  Duration in_slices(Time now) const {
    const std::int64_t clock = clock_;
    return Duration(clock >> 1) + ((clock & 1) != 0 ? now.time_since_epoch() : Duration());
  }
  // Only the slicer calls this.
  void set_running(bool running, Time now) {
    const Duration base = in_slices(now) - (running ? now.time_since_epoch() : Duration());
    clock_ = base.count() * 2 + (running ? 1 : 0);
  }

 private:
  Apid apid_;
  std::shared_ptr<kernel::Apteam> team_;
  // One word, so that readers need no lock. The lowest bit says that it is running; the rest is its
  // time in slices, less the present time while it is.
  std::atomic<std::int64_t> clock_;
};

using GangPtr = std::shared_ptr<Gang>;

}  // namespace psched::daemon
