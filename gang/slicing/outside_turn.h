// Gives the heavy processes that bypass aprun a turn of their own, so that coupled gangs have their
// CPUs to themselves in theirs.
#pragma once

#include <optional>

#include "gang/api/timetable.h"
#include "gang/slicing/shares.h"

namespace psched::gang {

// None while the kernel can keep them out of the coupled gangs' way.
std::optional<OutsideTurn> plan_outside_turn(const State& state, const Timetable& timetable,
                                             const Shares& shares);

}  // namespace psched::gang
