// The measurements that the monitor takes of one gang. Each remembers what it
// needs from one reading to the next.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "psched/daemon/monitor/monitor.h"

namespace psched::daemon {

// Tells a gang that is waiting for something from one that wants its CPUs.
class SleepGauge {
 public:
  bool read(const Gang& gang, Time now);

 private:
  std::optional<Duration> in_slices_;
  Duration cpu_time_{};
  int quiet_readings_ = 0;
};

class MemoryGauge {
 public:
  MemoryReading read(const MonitoredGang& target, bool several_numa_nodes, Time now);

 private:
  void survey(const MonitoredGang& target, const std::vector<kernel::Member>& members,
              Bytes counted, bool several_numa_nodes);

  // Walking the page tables is costly, so its results are kept as proportions between walks.
  Time next_survey_;
  double once_counted_ = 1;  // The part of a cheap reading that is not counted twice.
  std::map<NumaId, double> spread_;
  std::optional<double> local_share_;
};

}  // namespace psched::daemon
