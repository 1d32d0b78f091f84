// Issues tickets so that the posted list takes the users in turn, as start-time fair queuing does.
// A user's first application gets the current ticket, and each further one a later.
#pragma once

#include <unordered_map>

#include "gang/policy/admission_policy.h"

namespace psched::gang {

class FairTickets {
 public:
  Ticket ticket_for(const Posting& posting) const;
  void on_posted(const Application& app);
  // `posted` no longer has it.
  void on_launched(const Application& app, const PostedList& posted);
  // Where the site gives weights, whoever has used least for their weight goes first.
  void follow_past_use(AdmissionControls& controls);

 private:
  Time next_reissue_;
  std::unordered_map<UserId, Ticket> next_by_user_;
  Ticket highest_ = 0;
  Ticket current_ = 0;
  std::uint64_t current_since_ = 0;  // The first arrival after that ticket became the current one.
  unsigned latecomers_ = 0;          // Those from then on that have been launched.
};

}  // namespace psched::gang
