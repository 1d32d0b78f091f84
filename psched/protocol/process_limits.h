// Puts the daemon's limits on the calling process, as far as its own hard limits allow.
#pragma once

#include <sys/resource.h>

#include <algorithm>

#include "psched/protocol/records.h"

namespace psched::protocol {

inline void apply_limits(const ProcessLimits& limits) {
  const auto set = [](int resource, const auto& limit, rlim_t hard_beyond_soft) {
    rlimit bounds{};
    if (!limit || getrlimit(resource, &bounds) != 0) return;
    bounds.rlim_cur = std::min<rlim_t>(limit->value, bounds.rlim_max);
    bounds.rlim_max =
        bounds.rlim_cur + std::min(hard_beyond_soft, bounds.rlim_max - bounds.rlim_cur);
    setrlimit(resource, &bounds);
  };
  // At the hard limit comes SIGKILL, which does not tell why.
  set(RLIMIT_CPU, limits.cpu_time, 1);
  set(RLIMIT_FSIZE, limits.file_size, 0);
  set(RLIMIT_CORE, limits.core_size, 0);
  set(RLIMIT_AS, limits.virtual_memory, 0);
}

}  // namespace psched::protocol
