// What a job's submitter and its runners both do, so that they find the same program.
#pragma once

#include <exception>

#include "psched/launch/options/command_line.h"
#include "psched/protocol/job_spec.h"

namespace psched::launch {

// Changes to the job's directory, and reads its words.
CommandLine enter_job(const protocol::JobSpec& spec);

// Puts a task's line of --each into its arguments and its directory. Where no argument has a place
// for it, it is the last.
void fill_in(Segment& segment, const protocol::PatternValues& task);

// The errno of a failure that is not the task's, and may pass. Zero for any other.
int shortage_in(const std::exception& error);

// Such a folder is made for each task that needs it.
bool has_pattern_in_folder(std::string_view path);

}  // namespace psched::launch
