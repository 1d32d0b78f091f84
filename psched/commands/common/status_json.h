// The snapshot as psview --json and apstat --json print it.
#pragma once

#include <string>

#include "gang/api/snapshot.h"
#include "psched/commands/common/job_queries.h"

namespace psched::commands {

// One line, with its newline.
std::string status_json(const gang::Snapshot& snapshot, bool stale, const JobListing& listing = {});
// psview --jobs --json
std::string jobs_json(const Jobs& jobs);
// Only the array, without a newline.
std::string jobs_json_array(const Jobs& jobs);

}  // namespace psched::commands
