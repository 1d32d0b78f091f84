#include "gang/state/room.h"

#include <algorithm>
#include <utility>

namespace psched::gang {
namespace {

Room room_in_reservation(const State& state, const Request& request, ResId id) {
  const ReservationRecord& reserved = state.resources().reservation(id);
  const MemoryUse unused = reserved.unused_memory();
  const bool limited = reserved.limits_memory && request.declares_memory();
  return {.cpus = reserved.cpu_use.slots - reserved.used_cpus - state.prime_cpus(),
          .memory = limited ? room_of(unused, state.machine()) : state.memory().room(unused)};
}

}  // namespace

CpuSet permitted_cpus(const State& state, const Posting& posting) {
  return state.site().available_to(posting.batch, posting.uid) - state.prime_cpus();
}

Room room_for(const State& state, const Posting& posting, Earmarks respected) {
  if (posting.reservation) return room_in_reservation(state, posting.request, *posting.reservation);
  Room room = open_room(state, respected);
  room.cpus &= permitted_cpus(state, posting);
  if (posting.request.exclusive) {
    CpuSet wanted = state.machine().cpus() - state.cpus().unoccupied();
    for (const Earmark& earmark : respected) wanted |= earmark.cpus;
    room.cpus -= state.machine().whole_nodes(wanted);
  }
  return room;
}

Room room_to_promise(const State& state, const Posting& posting) {
  Room room = room_for(state, posting, state.earmarks());
  for (const Cpu cpu : room.cpus - state.cpus().unoccupied()) {
    const unsigned planned = state.site().partition_of(cpu).planned_factor();
    if (std::cmp_greater_equal(state.cpus().occupants(cpu), planned)) room.cpus.erase(cpu);
  }
  return room;
}

Room open_room(const State& state, Earmarks respected) {
  Room room{.cpus = state.cpus().open(), .memory = state.memory().room()};
  for (const Earmark& earmark : respected) {
    room.cpus -= earmark.cpus.where(
        [&](Cpu cpu) { return earmark.exclusive || state.cpus().free_slots(cpu) <= 1; });
    deduct(room.memory, earmark.memory);
  }
  return room;
}

CpuSet unavailable_cpus(const State& state, const Earmark& earmark) {
  return earmark.cpus - (earmark.exclusive ? state.cpus().unoccupied() : state.cpus().open());
}

}  // namespace psched::gang
