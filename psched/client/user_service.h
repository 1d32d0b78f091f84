// Has the user's own systemd keep a personal daemon's jobs going after a logout and a reboot.
#pragma once

#include <optional>
#include <string>

#include "psched/protocol/run_directory.h"

namespace psched::client {

// Call it before a job is submitted. It turns lingering on, and enables a unit that starts this
// daemon at each boot. Where a logout would kill the daemon, it also moves it into that unit.
// It does nothing for any other daemon, and is quick after the first time.
void keep_daemon_going(const protocol::RunDirectory& directory);

// Call it once the job is stored: what the user should know of that, unless they have been told.
std::optional<std::string> take_notice(const protocol::RunDirectory& directory);

}  // namespace psched::client
