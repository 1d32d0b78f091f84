// How long the batch system's tools wait for the daemon. A PBS server answers nobody while its
// runjob hook runs, so they must not wait for ever.
#pragma once

#include "config/units.h"

namespace psched::allocation_commands {

inline constexpr Duration kDaemonTimeout = std::chrono::seconds(5);

}  // namespace psched::allocation_commands
