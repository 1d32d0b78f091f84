#include "gang/state/room.h"

#include <algorithm>
#include <utility>

namespace psched::gang {
namespace {

// The gap in each party of a partition that is full, and the whole of any other. None if no
// partition is full.
std::optional<std::vector<CpuSet>> party_gaps(const State& state, Earmarks respected) {
  const std::vector<Partition>& partitions = state.site().partitions();
  const PartyLedger& parties = state.parties();
  const auto full = [&](const Partition& partition) { return parties.full(partition); };
  if (std::ranges::none_of(partitions, full)) return std::nullopt;
  std::vector<CpuSet> gaps;
  for (unsigned index = 0; index < partitions.size(); ++index) {
    const Partition& partition = partitions[index];
    if (!full(partition)) {
      gaps.push_back(partition.cpus);
      continue;
    }
    for (const unsigned party : parties.in(partition)) {
      gaps.push_back(partition.cpus - parties.taken()[party]);
    }
    for (const Earmark& earmark : respected) {
      if (earmark.partition == index) gaps.back() -= earmark.cpus;
    }
  }
  return gaps;
}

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
  Room room{.cpus = state.cpus().open(),
            .memory = state.memory().room(),
            .party_gaps = party_gaps(state, respected)};
  for (const Earmark& earmark : respected) {
    // It needs a free slot on each CPU, except where it will get that of a gang in its party.
    CpuSet needs_slot = earmark.cpus & room.cpus;
    if (const auto party = earmarked_party(state, earmark)) {
      needs_slot -= state.parties().taken()[*party];
    }
    for (const Cpu cpu : needs_slot) {
      if (state.cpus().free_slots(cpu) <= 1) room.cpus.erase(cpu);
    }
    if (earmark.exclusive) room.cpus -= earmark.cpus;
    deduct(room.memory, less(earmark.memory, earmark.returned));
  }
  return room;
}

Bytes memory_kept_from(const State& state, const Application& app) {
  constexpr Bytes kPartKept = 16;
  constexpr Bytes kSmallOnesThatFit = 4;
  const Shape& shape = *app.shape;
  const Partition& partition = state.site().partitions()[shape.options.front().partition];
  const Bytes kept = state.site().summary().memory.total / kPartKept;
  // A site that has set a factor has said what may start.
  if (partition.has_factor() || app.prime || app.posting.batch || app.posting.reservation ||
      app.posting.nested() || app.user->launched == 0 || shape.memory <= kept / kSmallOnesThatFit) {
    return 0;
  }
  const CpuSet unoccupied = state.cpus().unoccupied() & shape.options.front().cpus;
  return unoccupied.size() < shape.cpus ? kept : 0;
}

bool has_gasid_for(const State& state, const Posting& posting, Earmarks respected) {
  if (!posting.request.accelerated) return true;
  const auto earmarked = std::ranges::count_if(respected, &Earmark::accelerated);
  return state.applications().accelerated_launched() + earmarked < state.site().settings().gasids;
}

std::optional<unsigned> earmarked_party(const State& state, const Earmark& earmark) {
  const Partition& partition = state.site().partitions()[earmark.partition];
  if (!state.parties().full(partition)) return std::nullopt;
  return state.parties().in(partition).back();
}

CpuSet available_cpus(const State& state, const Earmark& earmark, std::optional<unsigned> party) {
  CpuSet cpus = earmark.exclusive ? state.cpus().unoccupied() : state.cpus().open();
  if (party) cpus -= state.parties().taken()[*party];
  return cpus;
}

CpuSet unavailable_cpus(const State& state, const Earmark& earmark) {
  return earmark.cpus - available_cpus(state, earmark, earmarked_party(state, earmark));
}

}  // namespace psched::gang
