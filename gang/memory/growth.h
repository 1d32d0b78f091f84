// Holds growing applications to the machine's memory, and to each pool's. The largest of them is
// the leader. The followers are stopped early, so that it has room to finish, and it is stopped
// only when none is left. Each goes on once it can be charged the size that it is known to need.
#pragma once

#include <optional>

#include "gang/memory/deadlock.h"
#include "gang/state/state.h"

namespace psched::gang {

class Growth {
 public:
  void review(State& state);
  std::optional<Time> next_review() const { return deadlocks_.next_review(); }

 private:
  Deadlocks deadlocks_;
};

// The launched application that is waiting for memory which this posted one must leave to it.
const Application* has_first_call(const State& state, const Application& app, Bytes needed);

// How much the applications may grow together before they have to be measured again.
Bytes unwatched_growth(const State& state);

}  // namespace psched::gang
