// Turns sbatch's options and script into a detached job.
#pragma once

#include <map>

#include "psched/protocol/job_spec.h"
#include "psched/slurm_commands/host.h"
#include "psched/slurm_commands/options.h"

namespace psched::slurm_commands {

struct BatchJob {
  protocol::JobSpec spec;
  protocol::JobOptions options;
  std::map<std::string, std::string> details;
  bool is_singleton = false;  // It also waits for its owner's jobs of its name.
};

Options sbatch_options();

// Puts the SBATCH_ variables under the command line, and the #SBATCH lines under those.
void add_script_defaults(Arguments& arguments, const protocol::JobSpec& here);

// `here` has the script, and the submitter's environment and directory.
BatchJob make_batch_job(Arguments& arguments, protocol::JobSpec here, const Host& host,
                        WallTime now);

}  // namespace psched::slurm_commands
