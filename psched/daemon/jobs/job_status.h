// Jobs and tasks as clients see them.
#pragma once

#include "psched/daemon/jobs/job.h"
#include "psched/protocol/messages.h"

namespace psched::daemon {

// As "has failed".
std::string_view describe(TaskState state);

protocol::TaskRef ref_of(const gang::TaskOf& task);
protocol::JobEnded summarize(const Job& job, const TaskSet& tasks);
// Without its tasks, its details, or what it waits for.
protocol::JobStatus status_of(const Job& job);
protocol::TaskStatus status_of(const Job& job, unsigned position);
// Adds what a digest lacks.
void complete(protocol::TaskStatus& shown, const TaskRecord& stored);

}  // namespace psched::daemon
