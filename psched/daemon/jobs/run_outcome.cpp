#include "psched/daemon/jobs/run_outcome.h"

#include <algorithm>
#include <csignal>
#include <utility>

#include "config/text.h"

namespace psched::daemon {
namespace {

constexpr int kStatusOfCancelled = 128 + SIGTERM;
constexpr unsigned kMostFalseStarts = 3;
constexpr std::size_t kLongestProblem = 300;

RunOutcome by_status(int status, std::string ending, WallTime when) {
  return {status == 0 ? TaskState::completed : TaskState::failed, status, std::move(ending), when};
}

// No daemon heard of the end, so one of these signals most likely came from a shutdown.
bool suggests_shutdown(int status) {
  return status == 128 + SIGTERM || status == 128 + SIGKILL || status == 128 + SIGHUP;
}

RunOutcome from_notes(std::span<const protocol::RunNote> notes, WallTime now) {
  if (notes.empty()) return {.when = now};
  const protocol::RunNote& last = notes.back();
  if (!last.status && !last.problem.empty()) return {.when = now};
  if (ran_to_end(notes)) {
    return by_status(std::clamp(last.status.value(), 0, UINT8_MAX),
                     printable(last.problem.substr(0, kLongestProblem)), last.when);
  }
  return last.status ? lost_run(last.when, *last.status) : lost_run(now);
}

bool runs_again(TaskRecord& task, const protocol::JobOptions& options) {
  if (task.state == TaskState::completed) return false;
  if (task.state == TaskState::interrupted && options.rerun_interrupted) return true;
  if (task.retries >= options.retries) return false;
  ++task.retries;
  return true;
}

}  // namespace

RunOutcome lost_run(WallTime when, int status) {
  return {TaskState::interrupted, status,
          "its processes were lost, as when the machine is restarted", when};
}

bool ran_to_end(std::span<const protocol::RunNote> notes) {
  const std::optional<int> status = notes.empty() ? std::nullopt : notes.back().status;
  return status && !suggests_shutdown(*status);
}

bool is_reported(const AppRecord& run) { return run.started && run.account.value().status; }

RunOutcome outcome_of(const AppRecord* run, std::span<const protocol::RunNote> notes,
                      WallTime now) {
  if (run == nullptr) return from_notes(notes, now);
  const protocol::Account& account = run->account.value();
  RunOutcome outcome = from_notes(notes, account.ended);
  if (is_reported(*run)) {
    const bool plain = account.ending.starts_with("exit ");
    outcome = by_status(*account.status, plain ? "" : account.ending, account.ended);
  }
  outcome.use = {.cpu_time = account.cpu_time, .peak_memory = account.peak_memory};
  // Even if its script went on to succeed.
  if (run->out_of_memory &&
      (outcome.state == TaskState::completed || outcome.state == TaskState::failed)) {
    outcome.state = TaskState::failed;
    outcome.ending = "a process was killed for outgrowing its memory";
    outcome.out_of_memory = true;
  }
  if (run->termination_reason.empty()) return outcome;
  outcome.ending = run->termination_reason;
  if (outcome.state == TaskState::waiting) return outcome;
  const std::optional<Duration>& limit = run->posting.request.time;
  outcome.out_of_memory = run->out_of_memory;
  outcome.state = limit && run->in_slices >= *limit ? TaskState::timed_out : TaskState::failed;
  return outcome;
}

RunOutcome outcome_in_slot(const AppRecord* slot, std::span<const protocol::RunNote> notes,
                           WallTime now) {
  if (notes.empty()) return {.when = now};
  const protocol::RunNote& last = notes.back();
  if (!last.status && !last.problem.empty()) return {.when = now};
  RunOutcome outcome =
      last.was_cut_short && !(slot != nullptr && is_reported(*slot))
          ? from_notes(notes, now)
          : by_status(std::clamp(last.status.value_or(128 + SIGKILL), 0, UINT8_MAX),
                      printable(last.problem.substr(0, kLongestProblem)),
                      last.status ? last.when : now);
  outcome.use = last.use.value_or(protocol::Use{});
  if (slot == nullptr || (last.status && !last.was_cut_short)) return outcome;
  // What has ended the slot has ended this task.
  if (slot->termination_reason.empty())
    return last.status || is_reported(*slot) ? outcome : lost_run(now);
  const RunOutcome verdict = outcome_of(slot, notes, now);
  outcome.state = verdict.state;
  outcome.ending =
      verdict.state == TaskState::timed_out ? "it has used its --time" : verdict.ending;
  outcome.out_of_memory = verdict.out_of_memory;
  return outcome;
}

void run_again(TaskRecord& task, Apid last) { task = {.runs = task.runs, .apid = last}; }

void begin_run(TaskRecord& task, Apid apid, WallTime when) {
  task.leased = false;
  task.state = TaskState::running;
  task.apid = apid;
  task.started = when;
  ++task.runs;
}

void end_run(TaskRecord& task, const RunOutcome& outcome, const protocol::JobOptions& options) {
  const bool ran = outcome.state != TaskState::waiting;
  // An attempt for which the daemon knows the cause, such as a full disk, is not the task's
  // failure.
  if (ran) task.false_starts = 0;
  const bool was_leased = std::exchange(task.leased, false);
  if (!ran && !was_leased && outcome.ending.empty()) ++task.false_starts;
  if (!ran && --task.runs == 0) task.started.reset();
  task.state = outcome.state;
  task.status = outcome.status;
  task.out_of_memory = outcome.out_of_memory;
  task.use = outcome.use;

  const PendingOrder pending_order = std::exchange(task.pending_order, PendingOrder::undecided);
  if (pending_order == PendingOrder::cancel) {
    task.state = TaskState::cancelled;
    if (task.status == 0) task.status = kStatusOfCancelled;
  } else if (task.false_starts >= kMostFalseStarts) {
    task.state = TaskState::failed;
    task.ending = "it could not be started: its output may say why";
  } else {
    if (pending_order == PendingOrder::requeue || (ran && runs_again(task, options)))
      task.state = TaskState::waiting;
    task.ending = outcome.ending;
  }
  if (!has_ended(task.state)) return;
  task.ended = outcome.when;
  if (task.state != TaskState::completed) task.status = std::max(task.status, 1);
}

void cancel(TaskRecord& task, const std::string& why, WallTime when) {
  task.ending = why;
  if (task.state == TaskState::running) {
    task.pending_order = PendingOrder::cancel;
  } else {
    task.state = TaskState::cancelled;
    task.status = kStatusOfCancelled;
    task.ended = when;
  }
}

}  // namespace psched::daemon
