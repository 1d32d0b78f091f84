#include "gang/policy/room_search.h"

#include <algorithm>
#include <utility>

#include "gang/policy/resizing.h"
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
  if (!state.shares().weighted() || app.user->launched == 0) return std::nullopt;
  std::vector<unsigned> own(state.machine().cpu_limit());
  for (const Application* other : state.launched()) {
    if (other->user != app.user || other->asleep) continue;
    for (const Cpu cpu : other->cpus) ++own[cpu];
  }
  if (room.cpus.size() < app.shape->cpus) return std::nullopt;
  std::vector<unsigned> depths;
  for (const Cpu cpu : room.cpus) depths.push_back(own[cpu]);
  const auto deepest_needed = depths.begin() + app.shape->cpus - 1;
  std::ranges::nth_element(depths, deepest_needed);
  room.cpus = room.cpus.where([&](Cpu cpu) { return own[cpu] <= *deepest_needed; });
  return state.placer().place(*app.shape, room);
}

}  // namespace

std::optional<RoomSearch::Result> RoomSearch::find(const Application& app, Earmarks ahead) {
  // A reservation's room is its own. An earmark may wait for a parent that waits for this one.
  if (app.posting.reservation || app.posting.nested()) ahead = {};
  const Attempt usual = ahead.empty() ? Attempt::anywhere : Attempt::beside_earmarks;
  if (auto places = attempt(app, usual, ahead)) return Result{std::move(*places)};

  const auto overtakes = [&](const Earmark& earmark) {
    return overtaking_.allows(state_, app, earmark);
  };
  if (!ahead.empty() && !app.shape->failed(Attempt::anywhere, state_.room_epoch()) &&
      std::ranges::all_of(ahead, overtakes)) {
    if (auto places = attempt(app, Attempt::anywhere, {})) {
      return Result{std::move(*places), Way::overtaking};
    }
  }
  if (preemption_.is_open_to(app.rank(), *app.user, app.shape->cpus)) {
    if (auto places = attempt(app, Attempt::preempting, ahead)) {
      return Result{std::move(*places), Way::preempting};
    }
  }
  return std::nullopt;
}

std::optional<Places> RoomSearch::attempt(const Application& app, Attempt how, Earmarks respected) {
  const Shape& shape = *app.shape;
  // A prime application shares its shape with ordinary ones, but not their limits.
  if (shape.failed(how, state_.room_epoch()) && !app.prime) return std::nullopt;
  auto places = search(app, how, respected);
  if (!places) shape.note_failure(how, state_.room_epoch());
  return places;
}

std::optional<Places> RoomSearch::search(const Application& app, Attempt how, Earmarks respected) {
  const Shape& shape = *app.shape;
  if (!has_gasid_for(state_, app.posting, respected) || state_.memory().shortfall() > 0) {
    return std::nullopt;
  }
  ++searches_;
  Room room = room_for(state_, app.posting, respected);
  if (how == Attempt::preempting && !preemption_.widen(app, respected, room)) return std::nullopt;
  if (room.widest() < shape.cpus) return std::nullopt;
  room.memory.total = less(room.memory.total, memory_kept_from(state_, app));
  room.reclaimable = reclaimable_cpus(state_, shape.cpus);
  auto places = place_clear_of_bookings(state_, app, room);
  if (!places) places = place_clear_of_own(state_, app, room);
  if (!places) places = state_.placer().place(shape, room);
  if (places && app.request().least_pes > 0) widen_into_idle(state_, app, room, *places);
  return places;
}

}  // namespace psched::gang
