// Which applications should give their memory back, at a site that can checkpoint them. Freezing
// one frees only its CPUs.
#pragma once

#include <functional>
#include <vector>

#include "gang/state/state.h"

namespace psched::gang {

// Those that memory pressure has stopped. Or else, if the first posted application lacks memory
// that lower priorities hold, just enough of those; none if all of them would not do.
std::vector<Apid> choose_evictions(const State& state, const std::function<bool(Apid)>& can_go);

}  // namespace psched::gang
