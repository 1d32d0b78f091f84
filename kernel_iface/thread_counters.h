// What the kernel's scheduler has counted of one thread, and what memory a process shares.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <set>
#include <string>

#include "config/units.h"

namespace psched::kernel {

struct ThreadCounters {
  bool runnable = false;
  // The times that it gave up its CPU to wait for something. A freeze is one; a yield is not.
  std::uint64_t blocks = 0;
  Duration ran{};
  Duration queued{};  // Runnable but without a CPU, up to when it last got one.
};

// False for a kernel without CONFIG_SCHED_INFO.
bool has_thread_counters();
// None if it is gone.
std::optional<ThreadCounters> thread_counters(pid_t process, pid_t thread);
// Whether it waits for a CPU that it has given up with sched_yield. Only root can tell, since the
// kernel counts a yield as it counts a preemption.
bool has_yielded(pid_t thread);
// Whether a freeze has caught it in that call. Also only for root, who alone could confirm it.
bool stopped_in_yield(pid_t thread);

// A name for each object that it maps shared and writable, the same in every process.
std::set<std::string> shared_memory_of(pid_t pid);

}  // namespace psched::kernel
