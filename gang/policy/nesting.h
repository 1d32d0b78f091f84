// Room for what is started from inside an application. Scheduler has the same two calls.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "gang/state/state.h"

namespace psched::gang {

std::optional<Places> place_within(const State& state, Posting posting, const CpuSet& cpus);

// Throws if it could not be placed even on the empty machine.
std::optional<std::string> shortage_beside(const State& state, const Posting& posting,
                                           const std::set<Apid>& staying);

}  // namespace psched::gang
