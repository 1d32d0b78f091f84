// What a job's submitter and its runners both do, so that they find the same program.
#pragma once

#include "psched/launch/options/command_line.h"
#include "psched/protocol/job_spec.h"

namespace psched::launch {

// Changes to the job's directory, and reads its words.
CommandLine enter_job(const protocol::JobSpec& spec);

// Such a folder is made for each task that needs it.
bool has_pattern_in_folder(std::string_view path);

}  // namespace psched::launch
