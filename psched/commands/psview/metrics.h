// The snapshot in Prometheus's text format.
#pragma once

#include <string>

#include "gang/api/snapshot.h"
#include "psched/commands/common/job_names.h"

namespace psched::commands {

std::string metrics_text(const gang::Snapshot& snapshot, const Jobs& jobs = {});
// Only `psched_up 0`, so that no graph shows old figures as new.
std::string metrics_without_daemon();

}  // namespace psched::commands
