// The CPU lists of -cc and -cp.
#pragma once

#include <string_view>
#include <vector>

#include "config/id_set.h"

namespace psched::launch {

// The CPUs of successive PEs, to be repeated as needed. With colons, as in "0-1:4-5", each PE gets
// one of the sets; without, each takes the next `depth` CPUs. ALPS's "x", a thread that is not
// bound, names no CPU. Throws Error.
std::vector<CpuSet> parse_cpu_list(std::string_view text, unsigned pes, unsigned depth);

// A set of CPUs on each line.
std::vector<CpuSet> parse_cpu_file(std::string_view content, std::string_view name);

}  // namespace psched::launch
