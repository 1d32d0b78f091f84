// Room for what is started from inside an application. Scheduler has the same two calls.
#pragma once

#include <optional>
#include <string>

#include "gang/state/state.h"

namespace psched::gang {

std::optional<Places> place_within(const State& state, Posting posting, const CpuSet& cpus);

std::optional<std::string> deadlock_of(const State& state, const Application& app);

}  // namespace psched::gang
