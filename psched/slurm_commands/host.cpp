#include "psched/slurm_commands/host.h"

#include <algorithm>

namespace psched::slurm_commands {

std::string_view HostPartition::state() const {
  if (down_cpus == cpus) return "drained";
  if (busy_cpus == 0) return "idle";
  return busy_cpus + down_cpus < cpus ? "mixed" : "allocated";
}

const HostPartition* Host::partition(std::string_view wanted) const {
  const auto found = std::ranges::find(partitions, wanted, &HostPartition::name);
  return found == partitions.end() ? nullptr : &*found;
}

}  // namespace psched::slurm_commands
