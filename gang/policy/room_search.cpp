#include "gang/policy/room_search.h"

#include <algorithm>
#include <utility>

#include "gang/policy/resizing.h"
#include "gang/state/room.h"

namespace psched::gang {

bool ends_before_start(const Application& app, const Earmark& earmark) {
  const std::optional<Duration>& time = app.request().time;
  return time && earmark.wait && *time <= *earmark.wait;
}

std::optional<RoomSearch::Result> RoomSearch::find(const Application& app, Earmarks ahead) {
  // A reservation's room is its own.
  if (app.posting.reservation) ahead = {};
  const Attempt usual = ahead.empty() ? Attempt::anywhere : Attempt::beside_earmarks;
  if (auto places = attempt(app, usual, ahead)) return Result{std::move(*places)};

  const auto overtakes = [&](const Earmark& earmark) { return may_overtake(app, earmark); };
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

bool RoomSearch::allows_blind_overtaking(const Earmark& earmark) const {
  if (earmark.wait) return false;
  const auto count = overtaken_.find(earmark.apid);
  return std::cmp_less(count == overtaken_.end() ? 0 : count->second,
                       state_.site().settings().overtakes);
}

// A batch job never overtakes blindly: the fit probe has told its batch system to hold back.
bool RoomSearch::may_overtake(const Application& app, const Earmark& earmark) const {
  return ends_before_start(app, earmark) ||
         (!app.posting.batch && allows_blind_overtaking(earmark));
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
  room.reclaimable = reclaimable_cpus(state_, shape.cpus);
  auto places = state_.placer().place(shape, room);
  if (places && app.request().least_pes > 0) widen_into_idle(state_, app, room, *places);
  return places;
}

}  // namespace psched::gang
