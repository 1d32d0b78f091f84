// Malleable applications grow into CPUs that stay idle, and shrink rather than be sliced. PEs come
// and go at the high end, and the others keep their places.
#pragma once

#include <optional>
#include <unordered_map>

#include "gang/state/state.h"

namespace psched::gang {

// Adds PEs to `places`, as many as fit on the idle CPUs of `room`.
void widen_into_idle(const State& state, const Application& app, const Room& room, Places& places);

// CPUs that shrinking would leave idle: enough to make `wanted` with those idle now, if there are.
CpuSet reclaimable_cpus(const State& state, unsigned wanted);

// Throws with the reason if an administrator cannot fix its width at `pes`. Zero frees the width.
void check_width(const State& state, const Application& app, unsigned pes);

class Resizer {
 public:
  // Offers each malleable application the width that it should have, if it has another.
  void review(State& state);
  // When to review again although nothing has changed.
  std::optional<Time> next_review() const { return next_review_; }

 private:
  Places wanted_places(const State& state, const Application& app);
  Places grown_places(const State& state, const Application& app);

  std::unordered_map<Apid, Time> could_grow_since_;
  std::optional<Time> next_review_;
};

}  // namespace psched::gang
