#include "psched/client/queue.h"

#include <algorithm>
#include <thread>

#include "kernel_iface/clock.h"

namespace psched::client {

std::vector<protocol::JobStatus> list_jobs(Connection& daemon, const protocol::JobFilter& filter) {
  std::vector<protocol::JobStatus> jobs;
  protocol::QueryQueue query{filter};
  do {
    auto page = daemon.ask<protocol::Queue>(query);
    for (protocol::JobStatus& job : page.jobs) {
      if (jobs.empty() || jobs.back().id != job.id) {
        jobs.push_back(std::move(job));
      } else {
        std::ranges::move(job.tasks, std::back_inserter(jobs.back().tasks));
      }
    }
    query.from = std::move(page.next);
  } while (query.from);
  return jobs;
}

protocol::JobEnded await_job(const protocol::RunDirectory& directory,
                             const protocol::TaskRef& tasks) {
  constexpr auto kLongestOutage = std::chrono::minutes(1);
  // A daemon that was never there is not waited for.
  std::optional<Connection> daemon = Connection::open_or_start(directory);
  for (Time last_seen;; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    try {
      if (!daemon) daemon = Connection::open_or_start(directory);
      return daemon->ask<protocol::JobEnded>(protocol::AwaitJob{tasks});
    } catch (const DaemonDown&) {
      if (std::exchange(daemon, std::nullopt)) last_seen = kernel::now();
      if (kernel::now() - last_seen > kLongestOutage) throw;
    }
  }
}

}  // namespace psched::client
