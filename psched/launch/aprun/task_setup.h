// What a job's submitter and its runners both do, so that they find the same program.
#pragma once

#include "psched/launch/options/command_line.h"
#include "psched/protocol/job_spec.h"

namespace psched::launch {

// Changes to the job's directory, puts its script in place, and reads its words.
CommandLine enter_job(const protocol::JobSpec& spec);

}  // namespace psched::launch
