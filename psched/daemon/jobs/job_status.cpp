#include "psched/daemon/jobs/job_status.h"

#include <algorithm>

#include "psched/protocol/task_names.h"

namespace psched::daemon {

std::string_view describe(TaskState state) {
  constexpr std::array kPhrases{
      "waits",           "runs",         "has succeeded", "has failed", "ran out of time",
      "was interrupted", "was cancelled"};
  static_assert(kPhrases.size() == names_of(TaskState{}).size());
  return kPhrases.at(static_cast<std::size_t>(state));
}

protocol::JobEnded summarize(const Job& job, const TaskSet& tasks) {
  protocol::JobEnded summary;
  for (const unsigned position : job.positions(tasks)) {
    const TaskRecord& task = job.task(position);
    if (!has_ended(task.state)) continue;
    summary.state = std::max(summary.state, task.state);
    summary.peak_memory = std::max(summary.peak_memory, task.use.peak_memory);
    if (task.status <= summary.status) continue;
    summary.status = task.status;
    summary.ending = task.ending;
  }
  return summary;
}

protocol::TaskRef ref_of(const gang::TaskOf& task) {
  return {task.job, task.index ? std::to_string(*task.index) : ""};
}

protocol::JobStatus status_of(const Job& job) {
  const AppRecord& application = job.record().application;
  const gang::Request& request = application.posting.request;
  auto [state, status, ending, peak_memory] = summarize(job, {});
  if (job.count(TaskState::waiting) > 0) state = TaskState::waiting;
  if (job.count(TaskState::running) > 0) state = TaskState::running;
  protocol::JobStatus shown{.id = job.id(),
                            .uid = job.uid(),
                            .user = application.posting.user,
                            .options = job.options(),
                            .command = application.programs.at(0),
                            .attached = job.is_listed(),
                            .pes = request.pes(),
                            .cpus = job.record().cpus,
                            .peak_memory = peak_memory,
                            .time_limit = request.time,
                            .submitted = application.posted,
                            .state = state,
                            .status = status,
                            .ending = std::move(ending)};
  for (const gang::Part& part : request.parts) shown.memory += part.pes * part.memory_per_pe;
  if (job.has_ended()) shown.ended = job.last_change();
  std::vector<protocol::TaskIndex> waiting;
  for (unsigned position = 0; position < job.size(); ++position) {
    const TaskRecord& task = job.task(position);
    ++shown.counts[task.state];
    if (task.state == TaskState::waiting) waiting.push_back(job.index(position));
    if (task.started && (!shown.started || task.started < shown.started))
      shown.started = task.started;
  }
  if (job.is_array()) shown.waiting_indices = protocol::format_indices(waiting);
  return shown;
}

protocol::TaskStatus status_of(const Job& job, unsigned position) {
  const TaskRecord& task = job.task(position);
  return {.index = job.index(position),
          .id = job.task_id(position),
          .state = task.state,
          .runs = task.runs,
          .apid = task.runs > 0 ? std::optional(task.apid) : std::nullopt,
          .started = task.started,
          .ended = task.ended,
          .status = task.status,
          .ending = task.ending,
          .cancelling = task.pending_order == PendingOrder::cancel,
          .out_of_memory = task.out_of_memory,
          .use = task.use};
}

}  // namespace psched::daemon
