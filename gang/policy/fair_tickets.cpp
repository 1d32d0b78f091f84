#include "gang/policy/fair_tickets.h"

#include <algorithm>
#include <cmath>

namespace psched::gang {
namespace {

// Between two applications of a user whose share is 1.
constexpr Ticket kTurn = 1024;

}  // namespace

Ticket FairTickets::ticket_for(const Posting& posting) const {
  // A batch system has put its jobs in order already, and was told of the backlog.
  if (posting.batch) return highest_;
  const auto next = next_by_user_.find(posting.uid);
  return next == next_by_user_.end() ? current_ : std::max(current_, next->second);
}

void FairTickets::on_posted(const Application& app) {
  const auto turn = static_cast<Ticket>(std::ceil(kTurn / app.user->share));
  if (!app.posting.batch) next_by_user_[app.posting.uid] = app.ticket + turn;
  highest_ = std::max(highest_, app.ticket);
}

void FairTickets::on_launched(const Application& app, const PostedList& posted) {
  // The current ticket advances after this many, or a stream of new users would all get it and keep
  // the holder of the next one waiting for ever.
  constexpr unsigned kMostLatecomers = 4;
  if (app.arrival >= current_since_) ++latecomers_;
  const bool none_left = posted.entries().empty();
  const Ticket next =
      none_left ? highest_ : std::max(app.ticket, current_ + latecomers_ / kMostLatecomers * kTurn);
  if (next == current_ && !none_left) return;
  current_ = next;
  current_since_ = posted.arrivals();
  latecomers_ = 0;
}

}  // namespace psched::gang
