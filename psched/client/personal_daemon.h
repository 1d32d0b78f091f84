// Starts a user's own daemon, on a machine that has no system one.
#pragma once

#include "psched/protocol/run_directory.h"

namespace psched::client {

// Starts a daemon that has nothing of the caller's: no session, descriptor, signal state or parent,
// and no limit or low priority that it may undo. Returns once it listens, or throws with the error
// that it printed.
void start_personal_daemon(const protocol::RunDirectory& directory);

}  // namespace psched::client
