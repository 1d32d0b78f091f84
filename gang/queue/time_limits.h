// Ends applications that have used their --time, which counts only time in slices.
#pragma once

#include "gang/state/state.h"

namespace psched::gang {

// It looks only once State::next_time_limit() has come.
void enforce_time_limits(State& state);

}  // namespace psched::gang
