// Why an application waits, in words.
#pragma once

#include <string>

#include "gang/state/state.h"

namespace psched::gang {

// Empty for a launched application that only takes turns.
std::string reason_for(const State& state, const Application& app);

}  // namespace psched::gang
