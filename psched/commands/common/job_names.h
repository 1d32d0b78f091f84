// How the commands' lines name detached jobs, and which jobs those are.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "psched/commands/common/arguments.h"
#include "psched/protocol/job_records.h"

namespace psched::commands {

// "7", "7_3", "7_[1-9]", "7_*", or a name.
struct JobName {
  std::string text;
  std::optional<protocol::TaskRef> ref;  // None for a name.

  // A plain number may also be an application that is no job.
  std::optional<Apid> apid() const;
};

// Throws Error.
JobName parse_job_name(std::string_view text);

using Jobs = std::vector<protocol::JobStatus>;
using ListJobs = std::function<Jobs(const protocol::JobFilter&)>;

struct FoundJob {
  protocol::JobStatus job;
  protocol::TaskRef tasks;  // By the job's id, even if a task's own number was given.
};

// A name means those jobs of `users`, or else of the caller, that have not ended; if there is none,
// the latest that has. An id means that job, unless `users` leave out its owner.
std::vector<FoundJob> find_jobs(const JobName& name, const UserList& users, const ListJobs& list);
// For when that has found nothing.
std::string no_such_job(const JobName& name, const UserList& users);
// A word that is no id and finds no job is a mistake in the command line. Throws UsageError.
[[noreturn]] void refuse_name(const JobName& name, const UserList& users,
                              std::string_view cause = "");

// Those of the job's indices that were named, in order; 0 for a single job.
std::vector<protocol::TaskIndex> indices_of(const FoundJob& found);

}  // namespace psched::commands
