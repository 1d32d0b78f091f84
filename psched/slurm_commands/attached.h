// What srun and salloc share. Each is itself the aprun of what it runs.
#pragma once

#include "psched/launch/aprun/launcher.h"
#include "psched/slurm_commands/allocation.h"
#include "psched/slurm_commands/environment.h"

namespace psched::slurm_commands {

// For a new job. `launcher` is "srun" or "salloc".
protocol::Listing listing_for(const Arguments& arguments, const Allocation& allocation,
                              const std::string& name, std::string_view launcher);

// Does --chdir, takes on the environment, and reads aprun's words.
launch::CommandLine prepare_launch(const Arguments& arguments, const Environment& environment,
                                   const Words& words, launch::Role role);

// Returns the exit status. It says what it waits for, and gives up as --immediate says.
int launch_attached(const Arguments& arguments, launch::CommandLine line, launch::Sponsor sponsor);

}  // namespace psched::slurm_commands
