// What happens when applications without -m outgrow the machine: the one furthest past its charge
// is stopped, so that the others can finish and free memory. The last one awake never is.
#pragma once

#include "gang/state/state.h"

namespace psched::gang {

void answer_memory_pressure(State& state);

}  // namespace psched::gang
