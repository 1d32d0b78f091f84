// Who may take whose slots. An application preempts those of lower rank, and those on nodes that
// its owner has booked. A user with nothing launched also preempts the gangs that are over another
// user's share, which is half of a CPU's slots.
//
// A preempted application stays frozen where it is. Its slots are not free for others to take, and
// it runs again as soon as they are vacant.
#pragma once

#include <optional>
#include <vector>

#include "gang/state/state.h"

namespace psched::gang {

// Launched applications that may be preempted for some other one. Only those in its way will be.
using Victims = std::vector<const Application*>;

// Finds victims. It looks over the launched list once, when first asked, and again after refresh().
class Preemption {
 public:
  explicit Preemption(const State& state) : state_(state) {}

  void refresh() { survey_.reset(); }
  // A quick test of whether an application can have victims; false is final.
  bool is_open_to(int rank, const Account& owner) const;
  Victims victims(const Application& app) const;
  // Adds the CPUs where its victims have a slot to give; false if it has no victims.
  bool widen(const Application& app, Room& room) const;

 private:
  struct Survey {
    int lowest_rank = INT_MAX;
    bool any_blocked_by_booking = false;
    std::optional<Victims> over_share;
  };
  Survey& survey() const;
  const Victims& over_share() const;

  const State& state_;
  mutable std::optional<Survey> survey_;
};

// After its launch: preempts as few of the victims as leave no CPU with too many applications.
void preempt_for(State& state, const Application& app, Victims victims);
// Resumes those whose slots are vacant, the highest rank first.
void resume_preempted(State& state);
// Gives a preempted application that has become prime its slots back at once.
void reinstate(State& state, const Application& app);

}  // namespace psched::gang
