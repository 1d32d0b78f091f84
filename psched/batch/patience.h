#pragma once

#include "config/units.h"

namespace psched::batch {

// How long the batch system's tools wait for the daemon. A PBS server answers nobody while its
// runjob hook runs, so they must not wait for ever.
inline constexpr Duration kPatience = std::chrono::seconds(5);

}  // namespace psched::batch
