// One task of a Slurm step joins its host's psched, between Slurm's fork and exec.
#pragma once

#include <string>

#include "psched/protocol/messages.h"
#include "psched/protocol/run_directory.h"

namespace psched::slurm_plugin {

struct Task {
  protocol::StepTask identity;
  unsigned tasks_on_host = 1;
  unsigned cpus = 1;
  std::string program;
};

// Returns when the calling process is in the step's apteam, on its CPUs and under its limits.
// Throws if the step is refused, or if the daemon is down and stays so.
Apid join(const protocol::RunDirectory& directory, const Task& task);

}  // namespace psched::slurm_plugin
