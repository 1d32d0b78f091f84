#include "gang/queue/room_search.h"

#include <algorithm>
#include <utility>

#include "gang/memory/sizing.h"
#include "gang/moves/resizing.h"
#include "gang/state/room.h"

namespace psched::gang {
namespace {

// Off the nodes that another user has booked from before its --time is up, if that slows nobody.
std::optional<Places> place_clear_of_bookings(const State& state, const Application& app,
                                              const Room& room) {
  const std::optional<Duration>& time = app.request().time;
  if (!time) return std::nullopt;
  const CpuSet booked =
      state.site().booked_before(app.posting.uid, state.now(), state.now() + *time);
  if (!booked.intersects(room.cpus)) return std::nullopt;
  Room clear = room;
  clear.cpus -= booked;
  // Where the booked nodes are as busy as the rest, it takes turns either way.
  if ((room.cpus & state.cpus().idle()).size() >= app.shape->cpus)
    clear.cpus &= state.cpus().idle();
  return state.placer().place(*app.shape, clear);
}

// If it has to share CPUs, then with other users. Weights cannot divide time between those who have
// no CPU in common.
std::optional<Places> place_clear_of_own(const State& state, const Application& app, Room room) {
  const std::vector<int>& own = app.user->gangs_by_cpu;
  const auto has_other_weight = [&](const auto& other) {
    return other.second.launched() > 0 && other.second.weight != app.user->weight;
  };
  if (own.empty() || (room.cpus & state.cpus().idle()).size() >= app.shape->cpus ||
      std::ranges::none_of(state.accounts(), has_other_weight)) {
    return std::nullopt;
  }
  std::vector<int> depths;
  for (const Cpu cpu : room.cpus) depths.push_back(own[cpu]);
  const auto deepest_needed = depths.begin() + app.shape->cpus - 1;
  std::ranges::nth_element(depths, deepest_needed);
  room.cpus = room.cpus.where([&](Cpu cpu) { return own[cpu] <= *deepest_needed; });
  return state.placer().place(*app.shape, room);
}

// Slots alone would let the parties multiply, each of them half empty.
bool adds_too_many_parties(const State& state, const Places& places) {
  const CpuSet cpus = cpus_of(places);
  const auto is_in_the_way = [&](const CpuSet& taken) { return taken.intersects(cpus); };
  const unsigned factor = state.site().partition_of(*cpus.begin()).cpu_factor;
  const std::vector<CpuSet>& parties = state.parties().taken();
  return parties.size() >= factor && !state.cpus().idle().includes(cpus) &&
         std::cmp_greater_equal(std::ranges::count_if(parties, is_in_the_way), factor);
}

// An earmark keeps slots, and not a gap in a party.
bool may_add_party(const State& state, const Application& app) {
  return app.prime || std::ranges::any_of(state.earmarks(), [&](const Earmark& earmark) {
           return earmark.apid == app.apid() && earmark.is_overdue(state.now());
         });
}

}  // namespace

std::optional<Placement> RoomSearch::attempt(const Application& app, Attempt how,
                                             Earmarks respected) {
  const Shape& shape = *app.shape;
  // It shares its shape with others, but perhaps not their limits.
  const bool is_exempt = may_add_party(state_, app);
  if (shape.failed(how, state_.room_epoch()) && !is_exempt) return std::nullopt;
  if (const Bytes needed = memory_needed(state_, app).bytes;
      needed > shape.memory && needed > open_room(state_, respected).memory.total) {
    return std::nullopt;
  }
  auto found = search(app, how, respected);
  // A batch system has been promised slots, and a preemption makes its own gap.
  if (found && !is_exempt && !app.posting.batch && how != Attempt::preempting &&
      adds_too_many_parties(state_, found->places)) {
    found.reset();
  }
  if (!found) shape.note_failure(how, state_.room_epoch());
  return found;
}

std::optional<Placement> RoomSearch::search(const Application& app, Attempt how,
                                            Earmarks respected) {
  const Shape& shape = *app.shape;
  if (state_.memory().shortfall() > 0) return std::nullopt;
  ++searches_;
  Room room = room_for(state_, app.posting, respected);
  if (how == Attempt::preempting && !preemption_.widen(app, room)) return std::nullopt;
  if (room.cpus.size() < shape.cpus) return std::nullopt;
  room.reclaimable = reclaimable_cpus(state_, shape.cpus);
  auto places = place_clear_of_bookings(state_, app, room);
  if (!places) places = place_clear_of_own(state_, app, room);
  if (!places) places = state_.placer().place(shape, room);
  if (!places) return std::nullopt;
  if (app.request().least_pes > 0) widen_into_idle(state_, app, room, *places);
  return state_.placer().complete(shape, room, std::move(*places));
}

}  // namespace psched::gang
