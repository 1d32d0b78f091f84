// apwait --tell: what a job's heralds run.
#pragma once

#include "psched/protocol/job_records.h"

namespace psched::commands {

// `fail` is an end that is no success.
PSCHED_ENUM(Occasion, begin, end, fail);

// Sends mail to `addresses`, and runs `command` in a shell, as far as they are given and the
// occasion has come about. Throws if either fails.
void tell(const protocol::JobStatus& job, Occasion occasion, const std::string& addresses,
          const std::string& command);

}  // namespace psched::commands
