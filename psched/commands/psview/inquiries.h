// The views that ask the daemon, where the others only read what it has published.
#pragma once

#include "psched/cli/program.h"
#include "psched/commands/psview/options.h"

namespace psched::commands {

void show_history(const ViewOptions& options);
// These two are of the options' names, and return the exit status.
int show_jobs(const cli::Program& program, const ViewOptions& options);
int show_records(const cli::Program& program, const ViewOptions& options);
void show_audit(const ViewOptions& options);
void show_usage(const ViewOptions& options);
void show_limits(const ViewOptions& options);
void save_recent_past(const ViewOptions& options);

}  // namespace psched::commands
