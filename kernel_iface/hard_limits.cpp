#include "kernel_iface/hard_limits.h"

#include <sys/resource.h>

#include <algorithm>

namespace psched::kernel {

void lower_hard_limits(ProcessId process, const HardLimits& limits) {
  const auto lower = [process](auto resource, std::optional<std::uint64_t> most) {
    rlimit limit{};
    // prlimit takes a bare pid, so make sure just before that it is still that process's.
    if (!most || !Process::open(process) || prlimit(process.pid, resource, nullptr, &limit) != 0) {
      return;
    }
    limit = {std::min<rlim_t>(limit.rlim_cur, *most), std::min<rlim_t>(limit.rlim_max, *most)};
    prlimit(process.pid, resource, &limit, nullptr);
  };
  lower(RLIMIT_CPU, limits.cpu_time);
  lower(RLIMIT_FSIZE, limits.file_size);
  lower(RLIMIT_AS, limits.address_space);
  lower(RLIMIT_CORE, limits.core_size);
}

}  // namespace psched::kernel
