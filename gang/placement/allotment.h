// The first half of placement: how many CPUs each cell gives to each part of a request. It works
// on counts alone. A cell is the CPUs that share a node and a NUMA node, and a unit is a CPU, or an
// MSP under --msp.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "gang/api/machine_summary.h"

namespace psched::gang {

// What one PE, or one group of PEs, has to stay inside.
enum class Scope : unsigned char { cell, numa, node, host };

// One part of a request, with its flags interpreted for this machine. Zero means no rule.
struct Layout {
  unsigned pes = 0;
  unsigned depth = 1;  // In units.
  Scope scope = Scope::cell;
  unsigned per_node = 0;
  unsigned per_numa = 0;
  unsigned numa_limit = 0;
  Bytes local_memory = 0;  // What each PE needs in its own pool.
  bool accelerated = false;
};

struct Need {
  Layout layout;
  std::vector<unsigned> units;  // By cell: what this part may take.
};

// Neighbouring cells that are chosen together.
struct Group {
  unsigned first = 0;
  unsigned end = 0;
  unsigned pes = 0;  // The most that it can take.
};

// What one cell gives.
struct Portion {
  unsigned cell = 0;
  unsigned units = 0;
};
// Dealing these out in order, `depth` units at a time, gives the PEs in order.
using Portions = std::vector<Portion>;

// Puts the groups that should be filled first in front, and may lower their `pes`.
using Ranker = std::function<void(std::vector<Group>& groups, const Layout& layout)>;

struct Allotment {
  std::vector<Portions> portions;  // By part.
  std::vector<unsigned> sequence;  // The order in which the parts were served.
};

// Without a ranker it takes the first cells that serve, which decides whether a request fits.
std::optional<Allotment> allot(std::span<const Cell> cells, std::span<const Need> needs,
                               const std::vector<Bytes>& pools, const Ranker& ranker = {});

}  // namespace psched::gang
