#include "psched/commands/common/job_queries.h"

#include <algorithm>
#include <memory>

#include "psched/client/queue.h"

namespace psched::commands {
namespace {

// Without tasks no job spans two pages.
Jobs list_briefly(client::Connection& daemon, const protocol::JobFilter& filter) {
  Jobs jobs;
  protocol::QueryQueue query{filter};
  do {
    auto page = daemon.ask<protocol::Queue>(query, std::chrono::seconds(2));
    std::ranges::move(page.jobs, std::back_inserter(jobs));
    query.from = std::move(page.next);
  } while (query.from);
  return jobs;
}

}  // namespace

std::vector<protocol::TaskStatus> tasks_of(const protocol::TaskRef& tasks, const ListJobs& list,
                                           protocol::TaskDetail detail,
                                           std::optional<unsigned> most) {
  Jobs jobs = list(
      {.ids = {tasks.job}, .ended = true, .tasks = detail, .named = {tasks}, .most_tasks = most});
  return jobs.empty() ? std::vector<protocol::TaskStatus>() : std::move(jobs.front().tasks);
}

bool is_no_job(const client::Refusal& refusal) {
  return refusal.cause() == protocol::Cause::unknown;
}

ListJobs daemons_jobs(Asking asking) {
  const auto kept = std::make_shared<std::optional<client::Connection>>();
  return [asking, kept](const protocol::JobFilter& filter) {
    // It is kept only after an answer: a late one would be taken for the next question's.
    std::optional<client::Connection> daemon = std::exchange(*kept, std::nullopt);
    if (!daemon) {
      const auto directory = protocol::RunDirectory::find();
      daemon = asking == Asking::starting ? client::Connection::open_or_start(directory)
                                          : client::Connection::open(directory);
    }
    try {
      // Tasks are asked for only of a job that the daemon has just found.
      const bool brief = asking == Asking::brief && filter.tasks == protocol::TaskDetail::none;
      Jobs jobs = brief ? list_briefly(*daemon, filter) : client::list_jobs(*daemon, filter);
      *kept = std::move(daemon);
      return jobs;
    } catch (const client::Refusal& refusal) {
      if (!is_no_job(refusal)) throw;
      return Jobs{};
    }
  };
}

std::vector<FoundJob> find_or_refuse(const JobName& name, const UserList& users,
                                     const ListJobs& list) try {
  std::vector<FoundJob> found = find_jobs(name, users, list);
  if (found.empty() && !name.ref) refuse_name(name, users);
  return found;
} catch (const client::DaemonDown& down) {
  if (name.ref) throw;
  refuse_name(name, users, fmt::format("no job can be looked up: {}", down.what()));
}

JobListing current_jobs(const gang::Snapshot& snapshot, bool stale) try {
  if (snapshot.jobs == 0) return {};
  if (stale) return {.trouble = "the daemon is down"};
  Jobs jobs = daemons_jobs(Asking::brief)({});
  // Their applications say all there is to say of them.
  std::erase_if(jobs, [](const protocol::JobStatus& job) { return job.attached; });
  return {std::move(jobs)};
} catch (const std::runtime_error& error) {
  return {.trouble = error.what()};
}

void add_found(Jobs& jobs, const JobName& name, const FoundJob& found, bool every_task,
               const ListJobs& list) {
  auto job = std::ranges::lower_bound(jobs, found.job.id, {}, &protocol::JobStatus::id);
  if (job == jobs.end() || job->id != found.job.id) job = jobs.insert(job, found.job);
  if (!every_task && found.tasks.indices.empty() && (!name.ref || name.apid())) return;
  std::vector<protocol::TaskStatus>& tasks = job->tasks;
  std::ranges::move(tasks_of(found.tasks, list), std::back_inserter(tasks));
  std::ranges::sort(tasks, {}, &protocol::TaskStatus::index);
  const auto same = [](const auto& one, const auto& other) { return one.index == other.index; };
  tasks.erase(std::unique(tasks.begin(), tasks.end(), same), tasks.end());
}

}  // namespace psched::commands
