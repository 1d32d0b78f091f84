// aprun at work: posts the application, starts it through the shepherd, and waits for its end.
#pragma once

#include "psched/launch/options/command_line.h"

namespace psched::launch {

// Returns aprun's exit status. Throws if the application cannot be launched.
int launch(CommandLine line);

}  // namespace psched::launch
