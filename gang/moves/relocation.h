// Where a launched application could go instead. A move keeps each PE's number and width, and maps
// its old CPUs one to one onto the new.
#pragma once

#include <optional>

#include "gang/state/state.h"

namespace psched::gang {

// Whether its own -L, -E, -sl and labels still bind it; an administrator's order overrides them.
enum class Constraints : unsigned char { kept, overridden };

// The CPUs that it has or could get a slot on, without taking what is earmarked.
CpuSet reachable_cpus(const State& state, const Application& app);

// Other places among `cpus`, with room for the memory that has to follow.
std::optional<Places> relocate(const State& state, const Application& app, const CpuSet& cpus,
                               Constraints constraints);

// For a move by hand; throws with the reason if there are none.
Places relocate_to(const State& state, const Application& app, const NodeSet& nodes);

}  // namespace psched::gang
