// The SLURM_ variables, as far as they are known before a job or a step has its number.
#pragma once

#include "psched/slurm_commands/allocation.h"
#include "psched/slurm_commands/environment.h"

namespace psched::slurm_commands {

// It hands --signal from sbatch and salloc to the job's sruns.
inline constexpr std::string_view kSignalVariable = "PSCHED_SLURM_SIGNAL";

// What salloc's command has, and everything else in a job too.
void describe_job(Environment& environment, const Allocation& allocation,
                  const Arguments& arguments, const Host& host);
// What a batch script and a step's tasks have besides.
void describe_tasks(Environment& environment, unsigned tasks, unsigned cpus, const Host& host);

}  // namespace psched::slurm_commands
