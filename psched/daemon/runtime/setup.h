#pragma once

#include "config/hardware.h"
#include "config/settings.h"
#include "psched/protocol/run_directory.h"

namespace psched::daemon {

// What is fixed for the whole of a daemon's life.
struct Setup {
  protocol::RunDirectory directory;
  UserId owner = 0;  // Whom the daemon runs as.
  bool personal = false;
  Settings configured;  // From psched.conf and the command line, without what is set at run time.
  Hardware hardware;
};

}  // namespace psched::daemon
