// Completes a command line from the world around it: the batch job, node names, files and PATH.
#pragma once

#include <string>

#include "psched/launch/command_line.h"
#include "psched/protocol/run_directory.h"

namespace psched::launch {

// Carries out -B, -l, -cp and the choice among several -L, and fills in `line.request.parts`.
// Throws Error.
void complete_request(CommandLine& line, const protocol::RunDirectory& directory);

// The file to execute, as seen from the segment's directory. Throws Error if there is none.
std::string find_program(const CommandLine& line, const Segment& segment);

// What the PEs will find in this variable, as far as the user has set it; empty if unset.
std::string user_variable(const CommandLine& line, const std::string& name);

}  // namespace psched::launch
