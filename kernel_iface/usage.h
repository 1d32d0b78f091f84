// How much memory and CPU time processes, and the whole machine, are using.
#pragma once

#include <sys/types.h>

#include <map>

#include "config/units.h"

namespace psched::kernel {

// What the kernel cannot just drop, as it can the pages of a file.
struct HeldMemory {
  Bytes anonymous = 0;  // Swapped out too.
  Bytes shared = 0;

  Bytes total() const { return anonymous + shared; }
};

// Cheap, but counts a page in full for each process that maps it.
HeldMemory held_memory(pid_t pid);

// By device and inode: the sizes of the files in memory that last only while they are open, such as
// a memfd, or a deleted file in /dev/shm. They take memory whether or not they are mapped.
using NamelessFiles = std::map<std::pair<dev_t, ino_t>, Bytes>;
void add_nameless_files(pid_t pid, NamelessFiles& files);

// Each page divided among the processes that map it. It walks the page tables. It leaves out the
// files that are `counted` already, and those in /dev/shm and the like that the process only reads.
HeldMemory proportional_memory(pid_t pid, const NamelessFiles& counted);
// As a child of vfork() or posix_spawn() does with its parent, until it execs.
bool share_address_space(pid_t one, pid_t other);

// On each NUMA node: what is neither free nor cache.
std::map<NumaId, Bytes> memory_in_use();
Bytes memory_available();

// Since boot, for each CPU.
std::map<Cpu, Duration> busy_time();

}  // namespace psched::kernel
