// Completes a command line from the world around it: the batch job, node names and list files.
#pragma once

#include "psched/launch/options/command_line.h"
#include "psched/protocol/run_directory.h"

namespace psched::launch {

// Carries out -B, -l, -cp and the choice among several -L, and fills in `line.request.parts`.
// Throws Error.
void complete_request(CommandLine& line, const protocol::RunDirectory& directory);

}  // namespace psched::launch
