// Ranks each user's gangs against one another, never against another user's: by their ages, and
// within an age by arrival. A coupled gang that is not young is deferred
// while one that goes before it has any of its CPUs.
#pragma once

#include <optional>

#include "gang/state/state.h"

namespace psched::gang {

// Gives gangs their standing. Returns when one may change with nothing but time passing.
std::optional<Time> rank_gangs(State& state);

// The CPUs of the gangs that would defer it, wherever it was.
CpuSet cpus_ahead_of(const State& state, const Application& app);

}  // namespace psched::gang
