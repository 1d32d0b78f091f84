#include "psched/daemon/jobs/job_status.h"

#include <algorithm>

#include "psched/protocol/task_names.h"

namespace psched::daemon {
namespace {

std::map<TaskState, unsigned> counts_of(const Job& job) {
  std::map<TaskState, unsigned> counts;
  for (std::size_t at = 0; at < names_of(TaskState{}).size(); ++at) {
    if (const auto state = static_cast<TaskState>(at); job.count(state) > 0)
      counts[state] = job.count(state);
  }
  return counts;
}

// As a rule they are one unbroken range, and need not be listed.
std::string waiting_indices(const Job& job) {
  const PositionSet& waiting = job.waiting();
  if (!job.is_array() || waiting.empty()) return "";
  const protocol::TaskIndex first = job.index(boost::icl::first(waiting));
  const protocol::TaskIndex last = job.index(boost::icl::last(waiting));
  if (last > first && last - first + 1 == job.count(TaskState::waiting))
    return fmt::format("{}-{}", first, last);
  std::vector<protocol::TaskIndex> indices;
  for (auto at = elements_begin(waiting); at != elements_end(waiting); ++at)
    indices.push_back(job.index(*at));
  return protocol::format_indices(indices);
}

}  // namespace

std::string_view describe(TaskState state) {
  constexpr std::array kPhrases{
      "waits",           "runs",         "has succeeded", "has failed", "ran out of time",
      "was interrupted", "was cancelled"};
  static_assert(kPhrases.size() == names_of(TaskState{}).size());
  return kPhrases.at(static_cast<std::size_t>(state));
}

protocol::JobEnded summarize(const Job& job, const TaskSet& tasks) {
  protocol::JobEnded summary{.peak_memory = job.peak_memory()};
  const auto take = [&](const TaskRecord* task) {
    if (task == nullptr || !has_ended(task->state)) return;
    summary.state = std::max(summary.state, task->state);
    if (task->status <= summary.status) return;
    summary.status = task->status;
    summary.ending = task->ending;
  };
  if (tasks.positions) {
    for (const unsigned position : *tasks.positions) take(&job.task(position));
    return summary;
  }
  take(job.worst());
  for (const auto& [state, count] : counts_of(job)) summary.state = std::max(summary.state, state);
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
  shown.started = job.first_start();
  shown.counts = counts_of(job);
  shown.waiting_indices = waiting_indices(job);
  return shown;
}

protocol::TaskStatus status_of(const Job& job, unsigned position) {
  const TaskRecord& task = job.task(position);
  return {.index = job.index(position),
          .id = job.task_id(position),
          .state = task.state,
          .runs = task.runs,
          .apid = task.started ? std::optional(task.apid) : std::nullopt,
          .started = task.started,
          .ended = task.ended,
          .status = task.status,
          .ending = task.ending,
          .held = task.held,
          .cancelling = task.pending_order == PendingOrder::cancel,
          .out_of_memory = task.out_of_memory,
          .use = task.use};
}

void complete(protocol::TaskStatus& shown, const TaskRecord& stored) {
  if (stored.state != shown.state || stored.runs != shown.runs) return;
  if (stored.started) shown.apid = stored.apid;
  shown.started = stored.started;
  shown.ended = stored.ended;
  shown.ending = stored.ending;
  shown.use = stored.use;
}

}  // namespace psched::daemon
