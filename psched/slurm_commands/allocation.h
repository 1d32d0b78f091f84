// What sbatch, srun and salloc share: the options that ask for CPUs, GPUs, memory and time, and
// their meaning.
#pragma once

#include <map>

#include "gang/api/gpus.h"
#include "psched/slurm_commands/host.h"
#include "psched/slurm_commands/options.h"

namespace psched::slurm_commands {

struct Allocation {
  unsigned tasks = 1;
  bool counts_tasks = false;  // An option has given their number.
  unsigned cpus_per_task = 1;
  unsigned cpus = 1;  // In all, as is the memory.
  Bytes memory = 0;   // Zero is no limit, and so is a zero time.
  Duration time{};
  std::string queue{kDefaultPartition};      // The partition that it asked for.
  std::string partition{kDefaultPartition};  // The one that it runs in.
  int priority = 0;
  bool exclusive = false;
  bool one_thread_per_core = false;
  std::optional<gang::GpuRequest> gpus;  // In all. Without any, a step has its job's.
};

// `own`, and then the shared ones.
Options with_allocation_options(Options own);

// Throws for what makes no sense on one host.
Allocation read_allocation(const Arguments& arguments, const Host& host);
// The same for a new job, which must also fit the host, and may ask for all of it.
Allocation read_job_allocation(const Arguments& arguments, const Host& host);
// --open-mode
bool appends(const Arguments& arguments);
unsigned parse_count(std::string_view text);

// aprun's options, up to the program, for running it as this many PEs.
Words aprun_options(const Allocation& allocation, unsigned pes);
// What only squeue, sacct and scontrol read.
std::map<std::string, std::string> details_of(const Arguments& arguments,
                                              const Allocation& allocation);

}  // namespace psched::slurm_commands
