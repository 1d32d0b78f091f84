// Waits for the reply to a request that takes long, and shows how it goes.
#pragma once

#include "psched/cli/program.h"
#include "psched/client/connection.h"

namespace psched::commands {

// Results go to standard output. Progress goes to standard error: on a terminal as one line that is
// rewritten, and elsewhere as a line each second. Of a Failure with a line for each of several
// applications, all but the last are printed here.
protocol::FromDaemon receive_with_progress(client::Connection& daemon, const cli::Program& program);

}  // namespace psched::commands
