// How much memory and CPU time processes, and the whole machine, are using.
#pragma once

#include <sys/types.h>

#include <map>
#include <set>
#include <string>

#include "config/units.h"

namespace psched::kernel {

// What the kernel cannot just drop, as it can the pages of a file.
struct HeldMemory {
  Bytes anonymous = 0;  // Swapped out too.
  Bytes shared = 0;
  Bytes swapped = 0;  // Of the anonymous.

  Bytes total() const { return anonymous + shared; }
};

// Cheap, but counts a page in full for each process that maps it.
HeldMemory held_memory(pid_t pid);

// By device and inode: the sizes of the files in memory that last only while they are open, such as
// a memfd, or a deleted file in /dev/shm. They take memory whether or not they are mapped.
using NamelessFiles = std::map<std::pair<dev_t, ino_t>, Bytes>;
void add_nameless_files(pid_t pid, NamelessFiles& files);

// Files in /dev/shm, or in a /tmp that lies in memory, outlast their writer and its descriptors.
using WrittenFiles = std::set<std::string>;
void add_written_files(pid_t pid, WrittenFiles& files);
// It drops those that are gone.
Bytes size_of(WrittenFiles& files);

// Each page divided among the processes that map it. It walks the page tables. It leaves out the
// files that are `counted` already, and those in /dev/shm and the like that the process only reads.
HeldMemory proportional_memory(pid_t pid, const NamelessFiles& counted);
// The same from the text of /proc/PID/smaps, where each figure is only an upper bound.
HeldMemory sum_mappings(std::string_view smaps, const NamelessFiles& counted);
// As a child of vfork() or posix_spawn() does with its parent, until it execs.
bool share_address_space(pid_t one, pid_t other);

struct MachineMemory {
  // On each NUMA node: what is not cache, and not free beyond what the kernel keeps for itself.
  std::map<NumaId, Bytes> in_use;
  Bytes total = 0;
  Bytes free_swap = 0;

  static MachineMemory read();
  Bytes total_in_use() const;
};
Bytes memory_available();
// The anonymous and shared memory of all processes, at the cost of one read.
Bytes memory_held();
// Counts the times that any process has had to wait for a page to be freed or read back.
std::uint64_t page_waits();
bool memory_is_low();

// Since boot, for each CPU.
std::map<Cpu, Duration> busy_time();

}  // namespace psched::kernel
