// What the commands ask the daemon about detached jobs.
#pragma once

#include "gang/api/snapshot.h"
#include "psched/client/connection.h"
#include "psched/commands/common/job_names.h"

namespace psched::commands {

// Whether the refusal of a SteerJob leaves it open that the number is something else's.
bool is_no_job(const client::Refusal& refusal);

// `brief` gives up after two seconds. `starting` starts a personal daemon if there is none.
enum class Asking : unsigned char { brief, patient, starting };
// Connects when it is first called.
ListJobs daemons_jobs(Asking asking);

// As find_jobs(), but a name that finds nothing, or no daemon, goes to refuse_name().
std::vector<FoundJob> find_or_refuse(const JobName& name, const UserList& users,
                                     const ListJobs& list);

// `detail` chooses among a whole job's. Those that are named by their indices all come.
std::vector<protocol::TaskStatus> tasks_of(const protocol::TaskRef& tasks, const ListJobs& list,
                                           protocol::TaskDetail detail = protocol::TaskDetail::all,
                                           std::optional<unsigned> most = std::nullopt);

// The jobs in a view.
struct JobListing {
  Jobs jobs;            // By id. Each has the tasks that are to be shown.
  std::string trouble;  // Why the daemon has not listed them.
};

// Those that have not ended. It asks only if the snapshot says that there are some, and never
// throws.
JobListing current_jobs(const gang::Snapshot& snapshot, bool stale);

// Adds what was found, once, with the tasks that were named; with all if `every_task` or "7_*".
void add_found(Jobs& jobs, const JobName& name, const FoundJob& found, bool every_task,
               const ListJobs& list);

}  // namespace psched::commands
