// A machine as hwloc found it or was told it, in plain values. kernel_iface/ fills one in, and
// tests and the simulator make them up.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "config/units.h"

namespace psched {

struct Hardware {
  struct Processor {
    Cpu id = 0;
    // Indexes over the whole machine, counting from 0 in hwloc's order.
    unsigned core = 0;
    unsigned l3 = 0;
    unsigned package = 0;
    // The nearest NUMA node; it may have no memory.
    NumaId numa = 0;
    unsigned clock_mhz = 0;
  };
  struct NumaNode {
    NumaId id = 0;
    Bytes memory = 0;
    // To every NUMA node, in ACPI's scale: 10 is local.
    std::map<NumaId, unsigned> distance;
    // From a described machine; empty for most.
    std::string name;
  };

  std::vector<Processor> cpus;  // The usable ones, in hwloc's order.
  std::vector<NumaNode> numa;   // By id. Ids may be sparse, and a node may have no CPUs.
  Bytes swap = 0;
  std::string host;
  // True if it comes from a file, not from the machine that runs us.
  bool described = false;
};

}  // namespace psched
