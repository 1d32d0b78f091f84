// The machine's CPUs, caches and NUMA nodes, from hwloc. Both calls change the environment, so they
// come before there are threads. An empty `cpus` means all that we may use.
#pragma once

#include <string>

#include "config/hardware.h"
#include "config/id_set.h"

namespace psched::kernel {

Hardware discover_hardware(const CpuSet& cpus);
// From hwloc XML. A NUMA node's name, and a ClockMHz info on a CPU or above it, are kept.
Hardware load_hardware(const std::string& file, const CpuSet& cpus);

}  // namespace psched::kernel
