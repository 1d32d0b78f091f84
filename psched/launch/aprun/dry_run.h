// aprun --dry-run.
#pragma once

#include <string>

#include "psched/launch/options/command_line.h"

namespace psched::launch {

// Prints what the daemon would do with the line. Returns 0, or 1 if it could never be launched.
int dry_run(CommandLine line);

// A table with a row for each PE.
std::string describe_places(const gang::Places& places);

}  // namespace psched::launch
