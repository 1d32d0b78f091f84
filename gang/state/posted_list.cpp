#include "gang/state/posted_list.h"

#include <algorithm>
#include <tuple>

namespace psched::gang {

bool PostedList::precedes(const Application& left, const Application& right) {
  return std::tuple(right.rank(), left.ticket, left.arrival) <
         std::tuple(left.rank(), right.ticket, right.arrival);
}

void PostedList::add(Application& app, Ticket ticket) {
  app.ticket = ticket;
  app.arrival = arrivals_++;
  insert(app);
}

void PostedList::remove(const Application& app) {
  const auto found = position(app);
  eligible_ -= found->eligible ? 1 : 0;
  entries_.erase(found);
}

void PostedList::insert(const Application& app) {
  eligible_ += entries_.insert(position(app), entry_for(app))->eligible ? 1 : 0;
}

PostedList::Entry PostedList::entry_for(const Application& app) {
  const bool eligible = app.shape && !app.hold && !app.suspended && !app.terminated;
  return {.app = &app,
          .user = app.user,
          .sweep = app.prime ? nullptr : app.sweep.get(),
          .apid = app.apid(),
          .time = app.request().time.value_or(Duration::max()),
          .memory = eligible ? app.shape->memory : 0,
          .rank = app.rank(),
          .cpus = eligible ? app.shape->cpus : 0,
          .eligible = eligible,
          .in_reservation = app.posting.reservation.has_value(),
          .nested = app.posting.nested()};
}

std::vector<PostedList::Entry>::iterator PostedList::position(const Application& app) {
  return std::ranges::partition_point(
      entries_, [&](const Entry& entry) { return precedes(*entry.app, app); });
}

}  // namespace psched::gang
