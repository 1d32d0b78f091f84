// Malleable applications grow into CPUs that stay idle, and shrink rather than be sliced. PEs come
// and go at the high end, and the others keep their places.
#pragma once

#include "gang/state/state.h"

namespace psched::gang {

// Adds PEs to `places`, as many as the idle CPUs of `room` hold.
void widen_into_idle(const State& state, const Posting& posting, const Room& room, Places& places);

// CPUs that shrinking would leave idle: enough to make `wanted` with those idle now, if there are.
CpuSet cpus_to_spare(const State& state, unsigned wanted);

// Sends the Adapts that are due. Returns when to look again.
std::optional<Time> resize_malleable(State& state);

void fix_width(State& state, Application& app, unsigned pes);
void accept_width(State& state, Application& app, unsigned pes);

}  // namespace psched::gang
