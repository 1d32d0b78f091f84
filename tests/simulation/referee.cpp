#include "referee.h"

namespace psched::daemon::simulation {

void Referee::note_start(Apid job, Apid task, unsigned retries) {
  require(++starts_[task] <= 1 + retries + requeues_[job], "task {} has run once too often", task);
}

void Referee::check(const std::vector<protocol::JobStatus>& jobs) {
  for (const Apid id : acknowledged_)
    require(std::ranges::count(jobs, id, &protocol::JobStatus::id) == 1, "job {} is lost", id);
  for (const protocol::JobStatus& job : jobs) {
    require(job.ended.has_value(), "job {} never ends: {}", job.id, job.reason);
    if (!acknowledged_.contains(job.id) || is_excused(job.id)) continue;
    for (const protocol::TaskStatus& task : job.tasks) {
      const int status = status_of_task(task.id);
      const unsigned starts = status == 0 ? 1 : 1 + job.options.retries;
      require(task.status == status && starts_[task.id] == starts,
              "task {} is {} with status {} after {} starts, for no reason: {}", task.id,
              name_of(task.state), task.status, starts_[task.id], task.ending);
    }
  }
}

}  // namespace psched::daemon::simulation
