// aprun --detach: from its options to a stored job.
#pragma once

#include <string>
#include <vector>

#include "psched/launch/options/command_line.h"
#include "psched/protocol/job_spec.h"

namespace psched::launch {

// These two throw UsageError.
protocol::JobOptions job_options(const JobWords& job, WallTime now);
protocol::JobSpec job_spec(const JobWords& job, const std::vector<std::string>& words);

// `words` are aprun's arguments. Returns the job's id.
Apid detach(const JobWords& job, const std::vector<std::string>& words);

}  // namespace psched::launch
