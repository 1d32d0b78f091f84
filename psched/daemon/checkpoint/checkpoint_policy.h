// The checkpoints that nobody asks for at the time: periodic ones, and those that free memory.
#pragma once

#include <map>

#include "psched/daemon/checkpoint/dumps.h"

namespace psched::daemon {

class CheckpointPolicy {
 public:
  struct Dependencies {
    Loop& loop;
    const Images& images;
    Changes& changes;
    gang::Scheduler& scheduler;
    AppTable& apps;
    Lifecycle& lifecycle;
    Dumps& dumps;
  };

  explicit CheckpointPolicy(Dependencies dependencies);

  // Every few seconds.
  void look();
  // At the scheduler's word, which is told if that fails.
  void park(Application& app, std::uint64_t arrival);

 private:
  struct History {
    Time tried;
    Duration in_slices{};  // By then.
    std::string failure;   // The last that its owner was told of.
  };

  void take_if_due(const Application& app);
  void report_failure(Apid apid);

  Dependencies deps_;
  std::map<Apid, History> periodic_;
};

}  // namespace psched::daemon
