// The guardian: a process that outlives the daemon. When the daemon dies, or falls silent and is
// killed, it thaws every application that was not suspended on purpose. It then clears up after
// those that end, until the last is gone or the next daemon's guardian takes over.
#pragma once

#include "config/units.h"
#include "psched/protocol/run_directory.h"

namespace psched::daemon {

// The name under which the daemon runs its own program as the guardian.
inline constexpr const char* kGuardianName = "apguard";

// Its standard input is a socket from the daemon, on which any byte is a sign of life. It sends a
// byte when it is watching, and hangs up when it has thawed everything.
void guard(const protocol::RunDirectory& directory, Duration timeout);

}  // namespace psched::daemon
