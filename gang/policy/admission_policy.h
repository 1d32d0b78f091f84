// The choice of who is admitted: in which order posted applications are considered, who may go
// ahead of whom, and who is preempted for it. backfill_admission.h has the policy in use.
#pragma once

#include <optional>
#include <vector>

#include "gang/state/state.h"

namespace psched::gang {

// All that an admission policy can do. Each call leaves the ledgers consistent, and shows in
// state() at once.
class AdmissionControls {
 public:
  explicit AdmissionControls(State& state) : state_(state) {}

  const State& state() const { return state_; }

  // Takes it off the posted list, which invalidates references to that list's entries.
  void launch(const Application& app, Places places);
  // It stays frozen where it is, and the scheduler resumes it when its slots are vacant.
  void preempt(const Application& app);
  // Moves, resizes, the fit probe and the reasons for waiting all respect these.
  void set_earmarks(std::vector<Earmark> earmarks) { state_.set_earmarks(std::move(earmarks)); }
  // Asks for each posted application's ticket anew, in their present order.
  void reissue_tickets(const std::function<Ticket(const Application&)>& ticket_for) {
    state_.reissue_tickets(ticket_for);
  }
  // Gangs drift towards the first parties, so the last is the one that empties for an earmark.
  void move_party_last(unsigned party, const Partition& partition) {
    state_.move_party_last(party, partition);
  }
  // Clears every shape's record of where it did not fit.
  void forget_failed_attempts() { state_.start_room_epoch(); }

 private:
  State& state_;
};

class AdmissionPolicy {
 public:
  virtual ~AdmissionPolicy() = default;

  // Its position on the posted list among those of its rank, if it were posted now.
  virtual Ticket ticket_for(const Posting& posting) const = 0;
  virtual void on_posted(const Application& /*app*/) {}

  // Launches what should start now. So as not to hold up the caller, it may stop early and return
  // false; it is then called again at once.
  virtual bool admit(AdmissionControls& controls) = 0;

  // Where admit() would launch an application that is not on the list yet, if at all.
  virtual std::optional<Places> would_admit(const State& state, const Application& app) const = 0;
};

}  // namespace psched::gang
