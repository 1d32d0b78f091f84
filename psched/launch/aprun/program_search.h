// Finds a program as its PEs would, so that a missing one is reported before anything is posted.
#pragma once

#include <string>

#include "psched/launch/options/command_line.h"

namespace psched::launch {

// The file to execute, as seen from the segment's directory. Throws Error if there is none.
std::string find_program(const CommandLine& line, const Segment& segment);

// What the PEs will find in this variable, as far as the user has set it; empty if unset.
std::string user_variable(const CommandLine& line, const std::string& name);

}  // namespace psched::launch
