#include "gang/state/posted_list.h"

#include <algorithm>
#include <climits>
#include <tuple>

namespace psched::gang {

int PostedList::rank_of(const Application& app) {
  return app.prime ? INT_MAX : std::min(app.request().priority, INT_MAX - 1);
}

bool PostedList::precedes(const Application& left, const Application& right) {
  return std::tuple(rank_of(right), left.ticket, left.arrival) <
         std::tuple(rank_of(left), right.ticket, right.arrival);
}

void PostedList::number(Application& app) const {
  app.arrival = arrivals_;
  // A batch system has put its jobs in order already, and was told of the backlog.
  app.ticket = app.posting.batch ? highest_ : std::max(serving_, app.user->next_ticket);
}

void PostedList::add(Application& app) {
  number(app);
  ++arrivals_;
  if (!app.posting.batch) app.user->next_ticket = app.ticket + 1;
  highest_ = std::max(highest_, app.ticket);
  put_back(app);
}

PostedList::Entry PostedList::entry_for(Application& app) {
  const Shape* shape = app.hold || app.suspended || app.terminated ? nullptr : app.shape.get();
  return {&app,
          shape,
          app.user,
          app.apid(),
          rank_of(app),
          shape != nullptr ? shape->cpus : 0,
          app.request().time.value_or(Duration::max()),
          app.posting.reservation.has_value()};
}

void PostedList::put_back(Application& app) {
  eligible_ += entries_.insert(position(app), entry_for(app))->shape != nullptr ? 1 : 0;
}

void PostedList::refresh() {
  eligible_ = 0;
  for (Entry& entry : entries_) {
    entry = entry_for(*entry.app);
    eligible_ += entry.shape != nullptr ? 1 : 0;
  }
}

void PostedList::remove(const Application& app) {
  const auto found = position(app);
  eligible_ -= found->shape != nullptr ? 1 : 0;
  entries_.erase(found);
}

void PostedList::serve(const Application& app) {
  constexpr unsigned kMostWalkIns = 4;
  remove(app);
  walk_ins_ += app.arrival >= served_since_ ? 1 : 0;
  const std::uint64_t next =
      entries_.empty() ? highest_ : std::max(app.ticket, serving_ + walk_ins_ / kMostWalkIns);
  if (next == serving_ && !entries_.empty()) return;
  serving_ = next;
  served_since_ = arrivals_;
  walk_ins_ = 0;
}

std::vector<PostedList::Entry>::iterator PostedList::position(const Application& app) {
  return std::ranges::partition_point(
      entries_, [&](const Entry& entry) { return precedes(*entry.app, app); });
}

}  // namespace psched::gang
