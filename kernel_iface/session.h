// What tells one Unix session from another, and the soft resource limits of other processes.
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

}  // namespace psched::kernel
