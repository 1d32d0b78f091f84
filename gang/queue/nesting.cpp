#include "gang/queue/nesting.h"

#include <algorithm>
#include <set>
#include <utility>

#include "config/error.h"
#include "config/spelling.h"

namespace psched::gang {
namespace {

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

std::optional<Places> place_alone(const State& state, const Shape& shape, const Room& room) {
  const CpuLedger no_occupants(state.machine(), state.site());
  return Placer(state.machine(), state.site(), no_occupants, {}).place(shape, room);
}

std::optional<std::string> pool_shortage(const Application& app, Applications staying) {
  for (const auto& pool : app.pools) {
    Amounts used;
    for (const Application* other : staying) {
      if (pool->launched.contains(other->apid())) used += other->counted;
    }
    if (const Limit* limit = pool->refuses(used, app.demand);
        limit != nullptr && use_of(limit->resource) == Use::held) {
      return fmt::format("room under the limit of {}, {}", pool->name, limit->words);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Places> place_within(const State& state, Posting posting, const CpuSet& cpus) try {
  if (cpus.empty()) return std::nullopt;
  for (Part& part : posting.request.parts) part.memory_per_pe = 0;
  const Shape shape(state.machine(), state.site(), posting, Bounds{"its application", cpus});
  return place_alone(state, shape, {cpus, state.site().summary().memory});
} catch (const Error&) {
  return std::nullopt;
}

// Any parent of a posted application may be waiting for it, and all others are taken to end. So if
// each newcomer fits beside all such parents, the latest can always start, and the rest in turn.
std::optional<std::string> deadlock_of(const State& state, const Application& app) {
  const Posting& posting = app.posting;
  std::set<Apid> parents(posting.parents.begin(), posting.parents.end());
  for (const auto& [key, line] : state.posted().lines()) {
    for (const Line::Entry& entry : line.entries()) {
      const std::vector<Apid>& theirs = entry.app->posting.parents;
      parents.insert(theirs.begin(), theirs.end());
    }
  }
  std::vector<const Application*> staying;
  std::ranges::copy_if(state.launched(), back_inserter(staying),
                       [&](const Application* other) { return parents.contains(other->apid()); });

  Room room = cpus_beside(state, posting, staying);
  room.memory = state.site().summary().memory;
  if (!place_alone(state, *app.shape, room)) {
    return posting.request.exclusive ? "nodes to itself, for -F exclusive"
                                     : counted(app.shape->cpus, "CPU") + " with room for it";
  }
  room.memory = memory_beside(state, posting, staying);
  if (!place_alone(state, *app.shape, room)) return describe_size(app.shape->memory) + " of memory";
  return pool_shortage(app, staying);
}

}  // namespace psched::gang
