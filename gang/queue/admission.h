// The rule for admission. An application starts if it fits each of its pools and the machine. The
// first in the order that a pool or a partition refuses gets an earmark there. Later ones may still
// start beside that earmark, or in it if they are expected to end in time.
#pragma once

#include <optional>

#include "gang/state/state.h"

namespace psched::gang {

// Launches what should start now. So as not to hold up the caller it may stop early, and then
// returns false.
bool admit(State& state);

// What keeps an application out of one of its pools.
struct Obstacle {
  const Pool* pool = nullptr;
  const Limit* limit = nullptr;
  const Earmark* earmark = nullptr;  // If there would be room but for this.
};
std::optional<Obstacle> obstacle_to(const State& state, const Application& app, Earmarks ahead);

// Those of the applications that go before it.
std::vector<Earmark> earmarks_ahead_of(const State& state, const Application& app);

// Where admit() would launch an application that is not on the list yet, if at all.
std::optional<Places> would_admit(const State& state, const Application& app);

}  // namespace psched::gang
