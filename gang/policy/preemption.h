// Who may take whose slots. An application preempts those of lower rank, and those on nodes that
// its owner has booked. A user with nothing launched also preempts the gangs that are over another
// user's share, which is half of a CPU's slots.
//
// A preempted application stays frozen where it is. Its slots are not free for others to take, and
// it runs again as soon as they are vacant.
#pragma once

#include <optional>
#include <vector>

#include "gang/policy/admission_policy.h"
#include "gang/state/state.h"

namespace psched::gang {

// Launched applications that may be preempted for some other one. Only those in its way will be.
using Victims = std::vector<const Application*>;

// Finds victims. It looks over the launched list once, when first asked, and again after refresh().
class Preemption {
 public:
  explicit Preemption(const State& state) : state_(state) {}

  void refresh() { survey_.reset(); }
  // A quick test of whether such an application can have victims; false is final.
  bool is_open_to(int rank, const UserTotals& user, unsigned cpus) const {
    const Survey& known = survey_ ? *survey_ : survey();
    return rank > known.lowest_rank || known.any_blocked_by_booking ||
           (user.launched == 0 && !over_share().empty() && cpus <= known.widest_for_shares);
  }
  Victims victims(const Application& app) const;
  // Adds the CPUs where its victims have a slot to give; false if it has no victims.
  bool widen(const Application& app, Earmarks respected, Room& room) const;

 private:
  struct Survey {
    int lowest_rank = 0;
    bool any_blocked_by_booking = false;
    std::optional<Victims> over_share;
    unsigned widest_for_shares = 0;  // What would fit if all of those were preempted.
  };
  Survey& survey() const;
  const Victims& over_share() const;

  const State& state_;
  mutable std::optional<Survey> survey_;
};

// Before a launch on `cpus`, if no party can be added: preempts the victims on those CPUs in the
// party where that costs least.
void preempt_for_gap(AdmissionControls& controls, const CpuSet& cpus, const Victims& victims);
// After it: preempts as few of the victims as leave no CPU of `app` with too many applications.
void preempt_for_slots(AdmissionControls& controls, const Application& app, Victims victims);

// These two hold whatever the admission policy is.
// Resumes those whose slots are vacant, the highest rank first.
void resume_preempted(State& state);
// Gives a preempted application that has become prime its slots back at once.
void reinstate(State& state, const Application& app);

}  // namespace psched::gang
