// What happens when applications without -m outgrow the machine: the one furthest past its expected
// memory is stopped, so that the others can finish and free some. The last one awake never is.
// Those that outgrow a pool together are stopped likewise.
#pragma once

#include <unordered_set>

#include "gang/state/state.h"

namespace psched::gang {

class MemoryPressure {
 public:
  // Stops at most one application, or resumes some.
  void respond(State& state);

 private:
  void stop_largest_excess(State& state);

  Bytes shortfall_at_last_stop_ = 0;
  std::unordered_set<Apid> warned_;  // Since memory became short.
};

}  // namespace psched::gang
