// The CPUs that some processes' threads were allowed, kept so that they can be put back.
#pragma once

#include <map>

#include "kernel_iface/process.h"

namespace psched::kernel {

// By thread.
using ThreadMasks = std::map<pid_t, CpuSet>;
ThreadMasks masks_of(pid_t process);

struct Masks {
  CpuSet all;  // Their union.
  // Only for a process whose mask is not `all`, and a thread whose mask is not its process's.
  ThreadMasks exceptions;

  // By process.
  static Masks of(const std::map<pid_t, ThreadMasks>& processes);
  // A thread or process that is newer than these gets its process's mask, or `all`.
  void restore(pid_t process) const;

  bool operator==(const Masks&) const = default;
  PSCHED_FIELDS(all, exceptions)
};

}  // namespace psched::kernel
