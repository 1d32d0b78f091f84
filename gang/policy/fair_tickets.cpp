#include "gang/policy/fair_tickets.h"

#include <algorithm>
#include <utility>

namespace psched::gang {
namespace {

// Between two applications of one user.
constexpr Ticket kTurn = 1024;

}  // namespace

Ticket FairTickets::ticket_for(const Posting& posting) const {
  // A batch system has put its jobs in order already, and was told of the backlog.
  if (posting.batch) return highest_;
  const auto next = next_by_user_.find(posting.uid);
  return next == next_by_user_.end() ? current_ : std::max(current_, next->second);
}

void FairTickets::on_posted(const Application& app) {
  if (!app.posting.batch) next_by_user_[app.posting.uid] = app.ticket + kTurn;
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

void FairTickets::follow_past_use(AdmissionControls& controls) {
  // It sorts the whole list.
  constexpr Duration kRestForEach = std::chrono::microseconds(20);
  // An application counts as this long on each of its CPUs, until it has run.
  constexpr double kSecondsAssumed = 10;
  const State& state = controls.state();
  if (!state.shares().weighted() || state.now() < next_reissue_) return;
  next_reissue_ = state.now() + kRestForEach * state.posted().entries().size();

  next_by_user_.clear();
  current_ = highest_ = 0;
  Ticket of_last_batch_job = 0;
  controls.reissue_tickets([&](const Application& app) {
    const UserAccount& account = state.shares().of(app.posting.uid);
    const auto tickets = [&](double cpu_seconds) {
      return static_cast<Ticket>(kTurn * cpu_seconds / account.weight);
    };
    Ticket& next = next_by_user_.try_emplace(app.posting.uid, tickets(account.past)).first->second;
    Ticket own =
        std::exchange(next, next + tickets(kSecondsAssumed * (app.shape ? app.shape->cpus : 0)));
    if (app.posting.batch) own = of_last_batch_job = std::max(own, of_last_batch_job);
    highest_ = std::max(highest_, own);
    return own;
  });
}

}  // namespace psched::gang
