// Estimates from the present shares. A gang that runs is taken to keep its pace, and one that waits
// to start when the work ahead of it is done.
#pragma once

#include <functional>
#include <string>

#include "gang/api/estimate.h"
#include "gang/api/timetable.h"
#include "gang/state/state.h"

namespace psched::gang {

// Calls `take` for each application of which something can be said.
void estimate_all(const State& state, const Timetable& timetable,
                  const std::function<void(Apid, const Estimate&)>& take);

// As in "estimated start in 1h, finish in 3h". Empty unless it has a start.
std::string describe_wait(const Estimate& estimate, Time now);

}  // namespace psched::gang
