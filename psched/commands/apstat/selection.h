// What apstat's operands and -u choose, of the detached jobs and of the applications.
#pragma once

#include "psched/commands/common/job_queries.h"

namespace psched::commands {

struct Selection {
  JobListing listing;
  std::vector<Apid> apids;  // The numbers that are no job's, and the named tasks' applications.
  std::vector<std::string> complaints;
};

Selection select_named(const gang::Snapshot& snapshot, const std::vector<JobName>& names,
                       const UserList& users, bool every_task, const ListJobs& list);

}  // namespace psched::commands
