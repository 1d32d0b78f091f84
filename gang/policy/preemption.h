// Who may take whose slots. A preempted application stays frozen where it is, nobody of its own
// standing gets its slots, and it runs again as soon as they are vacant.
#pragma once

#include <optional>
#include <vector>

#include "gang/state/state.h"

namespace psched::gang {

// An application preempts those of lower priority, and those on nodes that its owner has booked.
// A user with nothing launched also preempts the gangs with which another holds more than half of
// a CPU's slots.
class Preemption {
 public:
  explicit Preemption(const State& state) : state_(state) {}

  void refresh() { survey_.reset(); }
  // A quick test; false is final.
  bool is_open_to(int rank, const User& user, unsigned cpus) const {
    const Survey& known = survey_ ? *survey_ : survey();
    return rank > known.lowest_rank || known.any_trespasser ||
           (user.launched == 0 && !stacked().empty() && cpus <= known.widest_for_shares);
  }
  std::vector<Application*> victims(const Application& app) const;
  // Adds the CPUs where its victims have a slot to give; false if there are none.
  bool widen(const Application& app, std::span<const Claim> respected, Room& room) const;

 private:
  struct Survey {
    int lowest_rank = 0;
    bool any_trespasser = false;
    unsigned widest_for_shares = 0;  // Set with `stacked`.
    std::optional<std::vector<Application*>> stacked;
  };
  Survey& survey() const;
  const std::vector<Application*>& stacked() const;

  const State& state_;
  mutable std::optional<Survey> survey_;
};

// If no party can be added, stops the victims on `cpus` in the party where that costs least.
void clear_seat(State& state, const CpuSet& cpus, const std::vector<Application*>& victims);
// Stops as few of the victims as leave `app`, which has just been launched, its slots.
void preempt(State& state, const Application& app, std::vector<Application*> victims);
void resume_preempted(State& state);
// Gives a preempted application that has become prime its slots back at once.
void reinstate(State& state, Application& app);

// Marks the gangs that a prime application or a booking keeps from running.
void cast_shadows(State& state);

}  // namespace psched::gang
