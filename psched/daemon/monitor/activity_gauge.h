// Measures how one gang uses its CPUs, and whether it sleeps.
#pragma once

#include <optional>

#include "psched/daemon/monitor/activity_estimator.h"
#include "psched/daemon/monitor/monitor.h"
#include "psched/daemon/monitor/thread_sampler.h"

namespace psched::daemon {

class ActivityGauge {
 public:
  // Adds what has changed to `news`, and returns whether that calls for another look soon.
  // `contention` is null if the gang has its CPUs to itself.
  bool read(const MonitoredGang& target, const Contention* contention, Measurements& news);

 private:
  bool sample(Gang& gang, unsigned width, bool sleep_matters);
  void note_quiet(const Gang& gang, bool quiet);

  Gang::Clocks clocks_;
  unsigned frozen_look_ = 0;  // The last freeze in which its threads were looked at.
  std::optional<Duration> cpu_time_;
  ThreadSampler sampler_;
  ActivityEstimator estimator_;
  int quiet_readings_ = 0;
  bool asleep_ = false;
  std::optional<gang::Activity> reported_;
};

}  // namespace psched::daemon
