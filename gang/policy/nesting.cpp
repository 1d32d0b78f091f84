#include "gang/policy/nesting.h"

#include <algorithm>
#include <utility>

#include "config/error.h"
#include "config/spelling.h"

namespace psched::gang {
namespace {

using Stayers = std::vector<const Application*>;

// A partition has no more parties than its factor, so a newcomer may have to fit into one's gap.
std::vector<CpuSet> gaps_beside(const State& state, const Stayers& stayers) {
  std::vector<CpuSet> gaps;
  for (const Partition& partition : state.site().partitions()) {
    std::map<unsigned, CpuSet> parties;
    for (const Application* app : stayers) {
      if (app->home && app->cpus.intersects(partition.cpus)) parties[*app->home] |= app->cpus;
    }
    if (parties.size() < partition.cpu_factor) gaps.push_back(partition.cpus);
    for (const auto& [party, taken] : parties) gaps.push_back(partition.cpus - taken);
  }
  return gaps;
}

Room cpus_beside(const State& state, const Posting& posting, const Stayers& stayers) {
  CpuLedger ledger(state.machine(), state.site());
  CpuSet taken;
  CpuSet prime;
  for (const Application* app : stayers) {
    ledger.add(app->cpu_use);
    taken |= app->cpu_use.slots;
    if (app->prime) prime |= app->cpus;
  }
  if (posting.reservation) {
    return {.cpus = state.resources().reservation(*posting.reservation).cpu_use.slots - taken};
  }
  Room room{.cpus = ledger.open() - prime, .party_gaps = gaps_beside(state, stayers)};
  if (posting.request.exclusive) room.cpus -= state.machine().whole_nodes(taken);
  return room;
}

MemoryRoom memory_beside(const State& state, const Posting& posting, const Stayers& stayers) {
  MemoryRoom room = state.memory().room_when_empty();
  if (posting.reservation && posting.request.declares_memory()) {
    const ReservationRecord& reserved = state.resources().reservation(*posting.reservation);
    if (reserved.limits_memory) room = room_of(reserved.memory, state.machine());
  }
  for (const Application* app : stayers) deduct(room, app->charge);
  return room;
}

bool can_place(const State& state, const Shape& shape, const Room& room) {
  const CpuLedger no_occupants(state.machine(), state.site());
  const std::vector<CpuSet> no_parties;
  return Placer(state.machine(), state.site(), no_occupants, no_parties)
      .place(shape, room)
      .has_value();
}

}  // namespace

std::optional<Places> place_within(const State& state, Posting posting, const CpuSet& cpus) try {
  if (cpus.empty()) return std::nullopt;
  for (Part& part : posting.request.parts) part.memory_per_pe = 0;
  const Shape shape(state.machine(), state.site(), posting, Bounds{"its application", cpus});
  const CpuLedger no_occupants(state.machine(), state.site());
  const std::vector<CpuSet> no_parties;
  return Placer(state.machine(), state.site(), no_occupants, no_parties)
      .place(shape, {cpus, state.site().summary().memory});
} catch (const Error&) {
  return std::nullopt;
}

std::optional<std::string> shortage_beside(const State& state, const Posting& posting,
                                           const std::set<Apid>& staying) {
  const std::shared_ptr<const Shape> shape = state.shape_of(posting);
  Stayers stayers;
  std::ranges::copy_if(state.launched(), back_inserter(stayers),
                       [&](const Application* app) { return staying.contains(app->apid()); });

  Room room = cpus_beside(state, posting, stayers);
  room.memory = state.site().summary().memory;
  if (!can_place(state, *shape, room)) {
    return posting.request.exclusive ? "nodes to itself, for -F exclusive"
                                     : counted(shape->cpus, "CPU") + " with room for it";
  }
  room.memory = memory_beside(state, posting, stayers);
  if (!can_place(state, *shape, room)) return describe_size(shape->memory) + " of memory";
  const auto accelerated = [](const Application* app) { return app->request().accelerated; };
  if (posting.request.accelerated &&
      std::ranges::count_if(stayers, accelerated) >= state.site().settings().gasids) {
    return "a global address space id, for -A";
  }
  return std::nullopt;
}

}  // namespace psched::gang
