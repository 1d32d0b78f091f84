// How many tasks an srun starts, and which of its job's CPUs they get.
#pragma once

#include "psched/slurm_commands/allocation.h"

namespace psched::slurm_commands {

struct StepShape {
  Allocation allocation;  // Its CPUs are those that it keeps from other steps.
  bool whole = true;      // They are all of the job's.
};

// `arguments` has the job's variables under srun's own options.
StepShape shape_step(const Arguments& arguments, unsigned job_cpus, const Host& host);

}  // namespace psched::slurm_commands
