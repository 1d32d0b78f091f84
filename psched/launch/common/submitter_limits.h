// A detached job's resource limits are for its programs. Its runner and shepherd are psched's, and
// have work of their own to do, so they take on the limits only when they start another program.
#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

namespace psched::launch {

// Soft and hard, by resource. Empty in an attached aprun, which has its user's limits already.
inline std::vector<std::array<std::uint64_t, 2>> submitter_limits;

// Just before an exec. It raises no hard limit.
inline void take_submitter_limits() {
  for (int resource = 0; const auto& [soft, hard] : submitter_limits) {
    rlimit limit{};
    getrlimit(resource, &limit);
    const rlim_t most = std::min<rlim_t>(hard, limit.rlim_max);
    limit = {std::min<rlim_t>(soft, most), most};
    setrlimit(resource++, &limit);
  }
}

}  // namespace psched::launch
