// What tells one Unix session from another, and the resource limits of other processes.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kernel_iface/process.h"

namespace psched::kernel {

// Zombies are left out.
std::vector<ProcessStat> all_processes();

// Each setsid makes a new autogroup, whose number is never reused. Zero if the kernel keeps none.
std::uint64_t autogroup_of(pid_t pid);

// In seconds or bytes.
enum class Rlimit : unsigned char { cpu_time, file_size, address_space, core_size };

// None if it is unlimited, or the process is gone.
std::optional<std::uint64_t> soft_limit(pid_t pid, Rlimit which);
// Never raises it. Leaves the cause of a failure in errno.
bool lower_soft_limit(pid_t pid, Rlimit which, std::uint64_t value);

// A number that a process hands to all its descendants, and that only root can change into
// another. It is kept in two hard resource limits, both too large to bind: RLIMIT_LOCKS is a base
// plus the number, and RLIMIT_RTTIME the base less it. A user can only lower them, which spoils
// their sum.
struct Mark {
  static constexpr std::uint64_t kLargest = (std::uint64_t{1} << 60U) - 1;

  std::uint64_t number = 0;  // Zero without a mark, and for a spoilt one.
  bool spoilt = false;
};

Mark mark_of(pid_t pid);
// Fails, with the cause in errno, rather than raise a limit that is no mark.
bool set_mark(pid_t pid, std::uint64_t number);

}  // namespace psched::kernel
