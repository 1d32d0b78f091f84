// Which posted applications are launched: each in the list's order if there is room, around the
// claims of those ahead of it, or by preempting.
#pragma once

#include "gang/state/state.h"

namespace psched::gang {

// One pass over the posted list. A long one stops early, and returns false to be called again.
bool admit_posted(State& state);

// Where the next pass would put an application that is not on the list yet.
std::optional<Places> would_admit(const State& state, const Application& app);

}  // namespace psched::gang
