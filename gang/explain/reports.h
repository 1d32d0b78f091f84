// The scheduler's state as the daemon publishes it.
#pragma once

#include <vector>

#include "gang/api/capacity.h"
#include "gang/slicing/shares.h"
#include "gang/state/state.h"

namespace psched::gang {

std::vector<NodeStatus> report_nodes(const State& state);
std::vector<UserStatus> report_users(const State& state, const Shares& shares);
Capacity report_capacity(const State& state);

}  // namespace psched::gang
