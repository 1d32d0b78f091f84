// Detached jobs as text: a line for a job or a whole array, and one for a task.
#pragma once

#include "gang/api/snapshot.h"
#include "psched/commands/common/job_queries.h"
#include "psched/commands/common/table.h"

namespace psched::commands {

inline constexpr const char* kJobsTitle = "Detached jobs";

// `notes` say, row by row, why a job waits or how it ended.
struct AnnotatedTable {
  Table table;
  Lines notes;
};
// `letters` may give a job's letters in the party map.
AnnotatedTable job_table(const Jobs& jobs,
                         const std::function<std::string(Apid job)>& letters = {});
// The title, that table, and any tasks that the jobs have.
std::string jobs_text(const JobListing& listing);
// "not listed: ...", for a listing that has had trouble.
std::string why_unlisted(const JobListing& listing);

unsigned count_tasks(const protocol::JobStatus& job);
unsigned count_ended(const protocol::JobStatus& job);
// "timed out"
std::string_view in_words(protocol::TaskState state);
// "120/1000 done, 3 failed, 8 running". Done are all that have ended, in whatever way.
std::string progress_of(const protocol::JobStatus& job);
// "failed with status 3", "was cancelled: ..."
std::string describe_end(protocol::TaskState state, int status, const std::string& ending);

// Whether the application is a task of an array whose line in `jobs` stands for it.
bool is_in_array(const gang::AppStatus& app, const Jobs& jobs);

}  // namespace psched::commands
