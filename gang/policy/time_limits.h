// Ends applications that have used their --time, which counts only time in slices.
#pragma once

#include <optional>

#include "gang/state/state.h"

namespace psched::gang {

// Returns the earliest time at which another can reach its limit.
std::optional<Time> enforce_time_limits(State& state);

}  // namespace psched::gang
