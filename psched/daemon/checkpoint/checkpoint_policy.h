// The checkpoints that nobody asks for at the time: periodic ones, and those that free memory.
#pragma once

#include <map>
#include <set>

#include "psched/daemon/checkpoint/dumps.h"

namespace psched::daemon {

class CheckpointPolicy {
 public:
  struct Dependencies {
    const Settings& settings;
    Loop& loop;
    const Images& images;
    const gang::Scheduler& scheduler;
    AppTable& apps;
    Lifecycle& lifecycle;
    Dumps& dumps;
  };

  explicit CheckpointPolicy(Dependencies dependencies);

  // Every few seconds.
  void look();

 private:
  struct History {
    Time tried;
    Duration in_slices{};  // By then.
    std::string failure;   // The last that its owner was told of.
  };

  void take_if_due(const Application& app);
  void evict();

  Dependencies deps_;
  std::map<Apid, History> periodic_;
  std::set<Apid> evicting_;
  std::map<Apid, Time> spared_until_;  // Their eviction has failed.
};

}  // namespace psched::daemon
