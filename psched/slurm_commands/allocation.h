// What sbatch and srun share: the options that ask for CPUs, memory and time, and their meaning.
#pragma once

#include "psched/slurm_commands/environment.h"
#include "psched/slurm_commands/host.h"
#include "psched/slurm_commands/options.h"

namespace psched::slurm_commands {

// It hands --signal from sbatch to the job's sruns.
inline constexpr std::string_view kSignalVariable = "PSCHED_SLURM_SIGNAL";

struct Allocation {
  unsigned tasks = 1;
  unsigned cpus_per_task = 1;
  Bytes memory = 0;  // For all its tasks. Zero is no limit, and so is a zero time.
  Duration time{};
  std::string partition{kDefaultPartition};
  int priority = 0;
  bool one_thread_per_core = false;

  unsigned cpus() const { return tasks * cpus_per_task; }
};

// `own`, and then the shared ones.
Options with_allocation_options(Options own);

// Adds to the warnings what `host` cannot give, and throws if that leaves the job no sense.
Allocation read_allocation(Arguments& arguments, const Host& host);
// --open-mode
bool appends(const Arguments& arguments);

// aprun's options, up to the program, for running it as this many PEs.
Words aprun_options(const Allocation& allocation, unsigned pes);

// The SLURM_ variables that are known before the job has its id.
void describe_allocation(Environment& environment, const Allocation& allocation,
                         const Arguments& arguments, const Host& host);

}  // namespace psched::slurm_commands
