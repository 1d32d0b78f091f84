// Slurm's spelling of what a job waits for: "afterok:7:8,aftercorr:9,singleton".
#pragma once

#include <string_view>
#include <vector>

#include "psched/protocol/job_records.h"

namespace psched::slurm_commands {

struct Dependencies {
  std::vector<protocol::Dependency> of_jobs;
  bool is_singleton = false;  // It also waits for its owner's jobs of its name.
};

// Throws Error.
Dependencies parse_dependencies(std::string_view typed);

}  // namespace psched::slurm_commands
