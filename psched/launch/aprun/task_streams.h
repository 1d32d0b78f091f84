// The standard streams of a detached job's task.
#pragma once

#include "psched/protocol/job_spec.h"
#include "psched/protocol/runner.h"

namespace psched::launch {

// Opens them as this process's own. Throws std::system_error, also if a disk has no room for them.
void open_streams(const protocol::JobSpec& spec, const protocol::RunnerOrder& order);

}  // namespace psched::launch
