#include "gang/state/posted_list.h"

#include <algorithm>

namespace psched::gang {
namespace {

// A batch system has put its jobs in order already, so they share one line.
PostedList::Lines::key_type line_of(const Application& app) {
  if (app.posting.batch) return {app.rank(), UINT32_MAX, false};
  return {app.rank(), app.posting.uid, app.is_short};
}

}  // namespace

const Application* PostedList::oldest() const {
  return by_arrival_.empty() ? nullptr : by_arrival_.begin()->second.app;
}

std::vector<const Application*> PostedList::of(std::optional<UserId> uid) const {
  std::vector<const Application*> found;
  for (const auto& [key, line] : lines_) {
    if (!uid || std::get<UserId>(key) == uid)
      std::ranges::transform(line.entries(), back_inserter(found), &Line::Entry::app);
  }
  std::ranges::sort(found, {}, &Application::arrival);
  return found;
}

void PostedList::add(const Application& app) {
  lines_[line_of(app)].add(app);
  note_eligibility(app, app.is_eligible());
}

void PostedList::remove(const Application& app) {
  leave(app);
  note_eligibility(app, false);
}

// A line is quickest to change at its end.
void PostedList::amend(Applications apps, const std::function<void(const Application&)>& change) {
  std::for_each(apps.rbegin(), apps.rend(), [&](const Application* app) { leave(*app); });
  for (const Application* app : apps) {
    change(*app);
    add(*app);
  }
}

void PostedList::leave(const Application& app) {
  const auto line = lines_.find(line_of(app));
  line->second.remove(app);
  if (line->second.entries().empty()) lines_.erase(line);
}

void PostedList::note_eligibility(const Application& app, bool eligible) {
  if (eligible) {
    by_arrival_.try_emplace(app.arrival, Waiting{&app});
  } else if (const auto gone = by_arrival_.extract(app.arrival)) {
    passed_oldest_ -= gone.mapped().passed;
    count_passing(app.arrival, gone.mapped().passed);
  }
}

void PostedList::count_passing(std::uint64_t arrival, double cpu_seconds) {
  const auto later = by_arrival_.lower_bound(arrival);
  if (later == by_arrival_.begin()) return;
  std::prev(later)->second.passed += cpu_seconds;
  passed_oldest_ += cpu_seconds;
}

}  // namespace psched::gang
