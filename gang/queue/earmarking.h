// Makes earmarks. It lets the launched applications end in the order in which they are expected to,
// until the one that waits would fit.
#pragma once

#include <optional>

#include "gang/state/state.h"

namespace psched::gang {

Earmark earmark_in(const State& state, const Pool& pool, const Application& app);
// In its first partition. None if no exit would let it start.
std::optional<Earmark> earmark_places(const State& state, const Application& app);

}  // namespace psched::gang
