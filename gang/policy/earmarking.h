// Chooses the CPUs to earmark for a posted application that does not fit: those that are likely to
// come free first.
#pragma once

#include <optional>

#include "gang/state/state.h"

namespace psched::gang {

struct EarmarkPlan {
  Earmark earmark;
  // The party that will have room soonest, which has to become the partition's last. None while
  // another party can be added.
  std::optional<unsigned> party;
};

// None if no exit would let it start.
std::optional<EarmarkPlan> plan_earmark(const State& state, const Application& app);

// An earmark that waits for fewer CPUs than `earmark`, if room has come free elsewhere. Its wait is
// left for forecast().
std::optional<EarmarkPlan> improve_earmark(const State& state, const Application& app,
                                           const Earmark& earmark);

// Sets Earmark::wait and Earmark::returned as things stand.
void forecast(const State& state, const Application& app, Earmark& earmark);

}  // namespace psched::gang
