// Questions about free room that take several ledgers to answer. Where one takes `respected`, it
// leaves those earmarks what has been set aside for them.
#pragma once

#include <optional>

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
// The last of the memory is kept for newcomers, from an application that is large, would only take
// turns, and whose owner has others launched. Zero for any other.
Bytes memory_kept_from(const State& state, const Application& app);
// False if it gave -A and every global address space id is taken.
bool has_gasid_for(const State& state, const Posting& posting, Earmarks respected);

// The party in which an earmark's CPUs are set aside; none while another party can be added.
std::optional<unsigned> earmarked_party(const State& state, const Earmark& earmark);
// The CPUs on which the earmark's application could start now, in that party if there is one.
CpuSet available_cpus(const State& state, const Earmark& earmark, std::optional<unsigned> party);
// Those of the earmark's CPUs that it is still waiting for.
CpuSet unavailable_cpus(const State& state, const Earmark& earmark);

}  // namespace psched::gang
