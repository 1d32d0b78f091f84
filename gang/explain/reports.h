// The scheduler's state as the daemon publishes it.
#pragma once

#include <vector>

#include "gang/api/capacity.h"
#include "gang/state/state.h"

namespace psched::gang {

std::vector<NodeStatus> report_nodes(const State& state);
Capacity report_capacity(const State& state);

}  // namespace psched::gang
