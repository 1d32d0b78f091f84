// Ranks each user's gangs against one another, never against another user's. Those that have had
// least time go first, in a few steps, and within a step the earlier. A coupled gang that is past
// the first step is deferred while one that goes before it has any of its CPUs.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "gang/state/state.h"

namespace psched::gang {

class YoungFirst {
 public:
  // Gives every runnable gang its standing.
  void review(State& state);
  // When a standing may change with nothing but time passing.
  std::optional<Time> next_review() const { return next_review_; }

 private:
  // A turn as a young gang for the one of a user's that has been deferred longest.
  struct Relief {
    Apid apid{};
    Time until;
    Time next;
  };

  void grant_relief(const State& state);
  unsigned step_of(const State& state, const Application& app);

  std::unordered_map<UserId, Relief> reliefs_;
  std::optional<Time> next_review_;
};

// The CPUs of the gangs that would defer it, wherever it was.
CpuSet cpus_ahead_of(const State& state, const Application& app);

}  // namespace psched::gang
