// aprun --detach and --each: from its options to a stored job.
#pragma once

#include <string>
#include <vector>

#include "psched/launch/options/command_line.h"
#include "psched/protocol/job_spec.h"

namespace psched::launch {

// These two throw UsageError.
protocol::JobOptions job_options(const JobWords& job, WallTime now);
protocol::JobSpec job_spec(const JobWords& job, const std::vector<std::string>& words);

// `words` are aprun's arguments. The first returns the job's id. The second becomes the process
// that waits for the job and prints its output, and returns only if the list is empty.
Apid detach(const CommandLine& line, const std::vector<std::string>& words);
void run_each(const CommandLine& line, const std::vector<std::string>& words);

}  // namespace psched::launch
