// Asking the daemon about detached jobs.
#pragma once

#include <vector>

#include "psched/client/connection.h"

namespace psched::client {

// Every page, put together. By id.
std::vector<protocol::JobStatus> list_jobs(Connection& daemon, const protocol::JobFilter& filter);

// It waits through restarts of the daemon, and throws DaemonDown if one stays down for a minute.
protocol::JobEnded await_job(const protocol::RunDirectory& directory,
                             const protocol::TaskRef& tasks);

}  // namespace psched::client
