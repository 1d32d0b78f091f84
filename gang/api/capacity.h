// What is left of the machine, small enough to publish on its own and to ask in microseconds. A
// batch system asks it through psched_fit, the fit probe, before it starts a job.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/fields.h"
#include "gang/api/machine_summary.h"
#include "gang/api/request.h"

namespace psched::gang {

struct Capacity {
  unsigned ssps_per_msp = 4;
  // CPUs that take batch work, times their oversubscription factor.
  unsigned virtual_cpus = 0;
  // Those of them that applications outside any batch job have.
  unsigned interactive_cpus = 0;
  // Applications on the posted list, if any of them waits for room that an exit would give it.
  unsigned backlog = 0;

  // One cell's CPUs, counted in each of the ways that a request may take them.
  struct Supply {
    unsigned cpus = 0;
    unsigned cores = 0;
    unsigned msps = 0;

    PSCHED_FIELDS(cpus, cores, msps)
  };
  MachineSummary outline;
  std::vector<Supply> whole;  // By cell.
  std::vector<Supply> open;   // To a batch job, and not kept for the backlog.
  MemoryRoom open_memory;
  unsigned gasids = 0;
  unsigned open_gasids = 0;
  NodeSet unheld;  // Nodes that nothing is placed on.
  std::map<std::string, NodeSet> labels;
  std::map<std::string, NodeSet> partitions;

  PSCHED_FIELDS(ssps_per_msp, virtual_cpus, interactive_cpus, backlog, outline, whole, open,
                open_memory, gasids, open_gasids, unheld, labels, partitions)
};

// What a batch job's aprun would meet with this request. It names no places, and as it knows
// neither the user nor single CPUs, it takes every partition as open and a -cc list as a count.
FitResult fit(const Capacity& capacity, const Request& request);

}  // namespace psched::gang
