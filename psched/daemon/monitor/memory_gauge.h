// Measures one gang's memory, and checks it against the gang's limits.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "psched/daemon/monitor/memory_count.h"

namespace psched::daemon {

class MemoryGauge {
 public:
  MemoryReading read(const MonitoredGang& target, bool several_numa_nodes, Time now);

 private:
  MemoryCount count_exactly(const MonitoredGang& target, MemoryCount& rough);
  void locate(const MonitoredGang& target, Bytes held);

  // Walking the page tables is costly, so its results are kept as proportions between walks.
  Time next_survey_;
  Time next_affordable_;     // A gang that grows past its peak is counted again as soon as this.
  double once_counted_ = 1;  // The part of a rough count that is not counted twice.
  kernel::NamelessFiles files_;
  Bytes unseen_ = 0;  // What only the memory controller knows of, such as files in /dev/shm.
  Bytes peak_ = 0;
  std::map<NumaId, double> spread_;
  std::optional<double> local_share_;
};

}  // namespace psched::daemon
