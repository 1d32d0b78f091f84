// The admission policy in use. It takes the users in turn and launches whatever has room. The first
// application of a partition that does not fit gets an earmark, and those behind it start only
// beside that earmark, by overtaking it within limits, or by preempting.
#pragma once

#include "gang/policy/admission_policy.h"
#include "gang/policy/fair_tickets.h"
#include "gang/policy/room_search.h"

namespace psched::gang {

class BackfillAdmission : public AdmissionPolicy {
 public:
  Ticket ticket_for(const Posting& posting) const override { return tickets_.ticket_for(posting); }
  void on_posted(const Application& app) override { tickets_.on_posted(app); }
  bool admit(AdmissionControls& controls) override;
  std::optional<Places> would_admit(const State& state, const Application& app) const override;

 private:
  class Pass;

  FairTickets tickets_;
  Overtaking overtaking_;
  std::uint64_t earmarks_epoch_ = 0;  // The room epoch in which the earmarks were last reviewed.
};

}  // namespace psched::gang
