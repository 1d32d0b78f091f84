#include "gang/state/room.h"

#include <algorithm>
#include <utility>

#include "config/spelling.h"

namespace psched::gang {
namespace {

Room room_in_reservation(const State& state, const Request& request, ResId id) {
  const ReservationRecord& reserved = state.resources().reservation(id);
  const MemoryUse unused = reserved.unused_memory();
  const bool limited = reserved.limits_memory && request.declares_memory();
  return {.cpus = reserved.cpu_use.slots - reserved.used_cpus - state.prime_cpus(),
          .memory = limited ? room_of(unused, state.machine()) : state.memory().room(unused)};
}

Room room_outside_reservations(const State& state, const Posting& posting, Earmarks respected) {
  Room room = open_room(state, respected);
  room.cpus &= permitted_cpus(state, posting);
  if (posting.request.exclusive) {
    CpuSet wanted = state.machine().cpus() - state.cpus().unoccupied();
    for (const Earmark& earmark : respected) wanted |= earmark.cpus;
    room.cpus -= state.machine().whole_nodes(wanted);
  }
  return room;
}

// A `part` of zero is the whole.
void take_gpus(const State& state, const GpuIds& ids, Bytes part, GpuRoom& room) {
  const GpuTable& table = state.site().gpus();
  for (const GpuId& id : ids) {
    const std::optional<unsigned> index = table.index_of(id);
    if (!index) continue;
    room[*index] = part == 0 ? 0 : less(std::min(room[*index], table.all()[*index].memory), part);
  }
}

void take_gpus(const State& state, const Application& holder, GpuRoom& room) {
  take_gpus(state, holder.gpus.ids, holder.request().gpus.value_or(GpuRequest{}).memory, room);
}

GpuRoom gpus_that_are(const State& state, std::initializer_list<GpuState> wanted) {
  GpuRoom room(state.site().gpus().size());
  for (unsigned index = 0; index < room.size(); ++index) {
    if (std::ranges::count(wanted, state.site().gpus().state(index)) > 0) room[index] = kAllOfGpu;
  }
  return room;
}

Room cpus_beside(const State& state, const Posting& posting, Applications staying) {
  CpuLedger ledger(state.machine(), state.site());
  CpuSet taken;
  CpuSet prime;
  for (const Application* app : staying) {
    ledger.add(app->cpu_use);
    taken |= app->cpu_use.slots;
    if (app->prime) prime |= app->cpus;
  }
  if (posting.reservation) {
    return {.cpus = state.resources().reservation(*posting.reservation).cpu_use.slots - taken};
  }
  Room room{.cpus = ledger.open() - prime};
  if (posting.request.exclusive) room.cpus -= state.machine().whole_nodes(taken);
  return room;
}

MemoryRoom memory_beside(const State& state, const Posting& posting, Applications staying) {
  MemoryRoom room = state.memory().room_when_empty();
  if (posting.reservation && posting.request.declares_memory()) {
    const ReservationRecord& reserved = state.resources().reservation(*posting.reservation);
    if (reserved.limits_memory) room = room_of(reserved.memory, state.machine());
  }
  for (const Application* app : staying) deduct(room, app->charge);
  return room;
}

}  // namespace

CpuSet permitted_cpus(const State& state, const Posting& posting) {
  return state.site().available_to(posting.batch, posting.uid) - state.prime_cpus();
}

Room room_for(const State& state, const Posting& posting, Earmarks respected) {
  Room room = posting.reservation
                  ? room_in_reservation(state, posting.request, *posting.reservation)
                  : room_outside_reservations(state, posting, respected);
  if (posting.request.gpu_count() == 0) return room;
  GpuRoom& gpus =
      room.gpus.emplace(gpu_room(state, state.applications().with_gpus(), posting.apid));
  for (const Earmark& earmark : respected) take_gpus(state, earmark.gpus, 0, gpus);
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

GpuRoom gpu_room(const State& state, Applications holders, Apid asker) {
  GpuRoom room = gpus_that_are(state, {GpuState::up});
  for (const Application* holder : holders) {
    if (!holder->gpus.is_away() || holder->gpus.lent_to != asker) take_gpus(state, *holder, room);
  }
  return room;
}

GpuRoom future_gpu_room(const State& state, Applications holders) {
  GpuRoom room = gpus_that_are(state, {GpuState::up, GpuState::clearing});
  for (const Application* holder : holders) take_gpus(state, *holder, room);
  return room;
}

std::optional<Places> place_alone(const State& state, const Shape& shape, const Room& room) {
  const CpuLedger no_occupants(state.machine(), state.site());
  return Placer(state.machine(), state.site(), no_occupants, {}).place(shape, room);
}

std::optional<std::string> lack_beside(const State& state, const Shape& shape,
                                       Applications staying) {
  const Posting& posting = shape.posting;
  Room room = cpus_beside(state, posting, staying);
  room.memory = state.site().summary().memory;
  if (!place_alone(state, shape, room)) {
    return posting.request.exclusive ? "nodes to itself, for -F exclusive"
                                     : counted(shape.cpus, "CPU") + " with room for it";
  }
  room.memory = memory_beside(state, posting, staying);
  if (!place_alone(state, shape, room)) return describe_size(shape.memory) + " of memory";
  if (shape.gpus.empty()) return std::nullopt;
  GpuRoom& gpus = room.gpus.emplace(state.site().gpus().size(), kAllOfGpu);
  for (const Application* holder : staying) take_gpus(state, *holder, gpus);
  if (!place_alone(state, shape, room)) return describe(posting.request.gpus.value());
  return std::nullopt;
}

CpuSet unavailable_cpus(const State& state, const Earmark& earmark) {
  return earmark.cpus - (earmark.exclusive ? state.cpus().unoccupied() : state.cpus().open());
}

}  // namespace psched::gang
