// The rest of a foreground `aprun --each`. Its tasks write N.out and N.err in a folder, which also
// has their NUL-ended `lines`.
#pragma once

#include "config/units.h"
#include "psched/cli/program.h"

namespace psched::commands {

// Prints each task's output whole and in the order of the list, and removes the folder. A signal,
// or output that cannot be written, cancels the job. Returns its status.
int collect(const cli::Program& program, Apid job, const std::string& folder);

}  // namespace psched::commands
