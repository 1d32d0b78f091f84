// Combines the times at which the scheduler and the balancer want to be called again.
#pragma once

#include <optional>

#include "config/units.h"

namespace psched::gang {

// Keeps the earlier of the two in `next`. An empty one means never.
inline void bring_forward(std::optional<Time>& next, std::optional<Time> other) {
  if (other && (!next || *other < *next)) next = other;
}

}  // namespace psched::gang
