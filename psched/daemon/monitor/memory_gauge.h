// Measures one gang's memory, and checks it against the gang's limits.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "psched/daemon/monitor/monitor.h"

namespace psched::daemon {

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
