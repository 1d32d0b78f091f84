// Lowers another process's hard resource limits, which it and its children can never raise again.
#pragma once

#include <cstdint>
#include <optional>

#include "kernel_iface/process.h"

namespace psched::kernel {

// In seconds or bytes.
struct HardLimits {
  std::optional<std::uint64_t> cpu_time;
  std::optional<std::uint64_t> file_size;
  std::optional<std::uint64_t> address_space;
  std::optional<std::uint64_t> core_size;
};

// For another user's process this takes CAP_SYS_RESOURCE, and does nothing without it.
void lower_hard_limits(ProcessId process, const HardLimits& limits);

}  // namespace psched::kernel
