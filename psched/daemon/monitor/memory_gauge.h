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
  // `is_urgent` if some gang has grown fast.
  MemoryReading read(const MonitoredGang& target, bool several_numa_nodes, bool is_urgent,
                     Time now);
  // After a change to its places or its processes.
  void start_afresh();

 private:
  MemoryCount count_exactly(const MonitoredGang& target, MemoryCount& rough);
  Bytes count_unseen(const MonitoredGang& target, const MemoryCount& exact);
  void locate(const MonitoredGang& target, Bytes held);

  // Walking the page tables is costly, so its results are kept as proportions between walks.
  Time next_survey_;
  Time next_affordable_;     // A gang that grows past its peak is counted again as soon as this.
  double once_counted_ = 1;  // The part of a rough count that is not counted twice.
  kernel::NamelessFiles files_;
  Time next_recount_;  // After a fork, or amid fast growth, it is counted as soon as this.
  std::size_t processes_counted_ = 0;
  kernel::WrittenFiles written_;
  Bytes unseen_ = 0;  // What no process holds, such as closed files in /dev/shm.
  Bytes peak_ = 0;
  std::map<NumaId, double> spread_;
  std::optional<double> local_share_;
};

}  // namespace psched::daemon
