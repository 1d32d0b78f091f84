// The machine as counts: enough to tell whether a request fits, without naming a CPU. The
// scheduler and the fit probe both reason over it, which is why they agree.
#pragma once

#include <vector>

#include "config/fields.h"
#include "config/units.h"

namespace psched::gang {

// The CPUs that share both a node and a NUMA node. The cells of either are next to each other.
struct Cell {
  Nid nid = 0;
  NumaId numa = 0;
  NumaId pool = 0;  // The nearest NUMA node that has memory.
  unsigned cpus = 0;

  PSCHED_FIELDS(nid, numa, pool, cpus)
};

// An amount of free memory. A pool is the memory of one NUMA node.
struct MemoryRoom {
  std::vector<Bytes> pools;  // By NUMA id.
  Bytes total = 0;           // Less than their sum, by what is kept for the system.

  PSCHED_FIELDS(pools, total)
};

struct MachineSummary {
  std::vector<Cell> cells;
  MemoryRoom memory;  // Of the empty machine.
  unsigned ssps_per_msp = 4;
  bool strict_nodes = false;
  // The charge for each CPU of an application that has no -m and has not been measured.
  Bytes provisional = 0;

  PSCHED_FIELDS(cells, memory, ssps_per_msp, strict_nodes, provisional)
};

}  // namespace psched::gang
