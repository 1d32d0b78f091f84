// How much memory and CPU time processes, and the whole machine, are using.
#pragma once

#include <sys/types.h>

#include <map>

#include "config/units.h"

namespace psched::kernel {

// Anonymous and shared memory, swapped out too: what the kernel cannot just drop. Cheap, but
// counts a page in full for each process that maps it.
Bytes held_memory(pid_t pid);

// Each page divided among the processes that map it. It walks the page tables.
struct ProportionalMemory {
  Bytes resident = 0;
  Bytes held = 0;
};
ProportionalMemory proportional_memory(pid_t pid);

// On each NUMA node: what is neither free nor cache.
std::map<NumaId, Bytes> memory_in_use();
Bytes memory_available();

// Since boot, for each CPU.
std::map<Cpu, Duration> busy_time();

}  // namespace psched::kernel
