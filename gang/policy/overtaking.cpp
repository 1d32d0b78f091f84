#include "gang/policy/overtaking.h"

#include <algorithm>
#include <utility>

namespace psched::gang {
namespace {

bool ends_before_start(const Application& app, const Earmark& earmark) {
  const std::optional<Duration>& time = app.request().time;
  return time && earmark.wait && *time <= *earmark.wait;
}

// Under weights, the first on the list is there because its owner is owed time.
bool only_the_count_limits(const State& state, const Earmark& earmark) {
  return state.site().settings().overtakes || state.shares().weighted() ||
         state.site().partitions()[earmark.partition].has_factor();
}

// Emptying the machine for one application idles it for about as long as the others run. To keep
// that a small part of its time, it is done only after a multiple of that.
Duration patience(const State& state) {
  constexpr int kMultiple = 256;
  constexpr Duration kLongest = std::chrono::weeks(1);
  Duration sum{};
  int running = 0;
  for (const Application* app : state.launched()) {
    if (app->asleep || app->suspended) continue;
    sum += app->in_slices;
    ++running;
  }
  return std::min(sum / std::max(running, 1) * kMultiple, kLongest);
}

}  // namespace

// A batch job never overtakes blindly: the fit probe has told its batch system to hold back.
bool Overtaking::allows(const State& state, const Application& app, const Earmark& earmark) const {
  return ends_before_start(app, earmark) || (!app.posting.batch && allows_blindly(state, earmark));
}

bool Overtaking::allows_blindly(const State& state, const Earmark& earmark) const {
  if (earmark.wait) return false;
  const auto found = overtaken_.find(earmark.apid);
  const Overtaken so_far = found == overtaken_.end() ? Overtaken{} : found->second;
  const int most = state.site().settings().overtakes.value_or(Settings::kUsualOvertakes);
  return std::cmp_less(so_far.times, most) ||
         !(only_the_count_limits(state, earmark) || so_far.for_too_long);
}

void Overtaking::count(const State& state, const Application& app, const Earmark& earmark) {
  if (ends_before_start(app, earmark)) return;
  Overtaken& so_far = overtaken_.try_emplace(earmark.apid, Overtaken{state.now()}).first->second;
  ++so_far.times;
  so_far.for_too_long = state.now() - so_far.since >= patience(state);
}

void Overtaking::prune(const State& state) {
  const ApplicationTable& applications = state.applications();
  std::erase_if(overtaken_, [&](const auto& entry) {
    return !applications.contains(entry.first) || applications.find(entry.first).launched;
  });
}

}  // namespace psched::gang
