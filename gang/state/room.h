// Questions about free room that take several ledgers to answer. Where one takes `respected`, it
// leaves those earmarks what has been set aside for them.
#pragma once

#include <optional>
#include <string>

#include "gang/state/state.h"

namespace psched::gang {

// The CPUs that nothing but other applications' slots keeps it from.
CpuSet permitted_cpus(const State& state, const Posting& posting);
// What it could take now.
Room room_for(const State& state, const Posting& posting, Earmarks respected);
// What a batch system may be promised for it. Told of room without limit, that would start its
// whole queue at once.
Room room_to_promise(const State& state, const Posting& posting);
// What anybody could take, before roles, bookings and exclusive use are taken into account.
Room open_room(const State& state, Earmarks respected);
// The GPUs as `asker` would find them now if only `holders` had any.
GpuRoom gpu_room(const State& state, Applications holders, Apid asker);
// The same once those that are ending have gone, and nobody lends any.
GpuRoom future_gpu_room(const State& state, Applications holders);
// Where it would go if nobody else were in that room.
std::optional<Places> place_alone(const State& state, const Shape& shape, const Room& room);
// What it could never get while `staying` are there, in words.
std::optional<std::string> lack_beside(const State& state, const Shape& shape,
                                       Applications staying);
// Those of the earmark's CPUs that it is still waiting for.
CpuSet unavailable_cpus(const State& state, const Earmark& earmark);

}  // namespace psched::gang
