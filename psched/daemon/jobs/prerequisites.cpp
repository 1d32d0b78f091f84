#include "psched/daemon/jobs/prerequisites.h"

#include <algorithm>

#include "config/spelling.h"
#include "psched/daemon/jobs/job_status.h"
#include "psched/daemon/jobs/run_outcome.h"
#include "psched/protocol/task_names.h"

namespace psched::daemon {
namespace {

using protocol::After;
using protocol::JobWait;

constexpr auto kLengthOfPause = std::chrono::seconds(2);
constexpr auto kLongestPause = std::chrono::seconds(30);
// The wall clock may be set meanwhile.
constexpr auto kLongestSleep = std::chrono::minutes(1);

std::string awaited_event(const protocol::Dependency& dependency) {
  constexpr std::array kVerbs{"succeed", "end", "fail", "start", "start", "succeed"};
  return fmt::format("job {} to {}", excerpt(format_task_ref(dependency.of)),
                     kVerbs.at(static_cast<std::size_t>(dependency.after)));
}

}  // namespace

Prerequisites::Prerequisites(Loop& loop, Changes& changes, JobTable& jobs)
    : loop_(loop), changes_(changes), jobs_(jobs), timer_(loop) {
  jobs_.observe([this](const Job& job, const Positions& changed) {
    look_again(job.id());
    for (const unsigned position : changed) fire({job.id(), position});
    tell_pairings(job, changed);
    if (job.count(TaskState::waiting) < job.size()) fire({job.id(), FirstStart{}});
    for (const TaskState state : {TaskState::waiting, TaskState::running}) {
      if (!job.has_any_until(state, {})) fire({job.id(), state});
    }
  });
}

void Prerequisites::fire(const Trigger& trigger) {
  if (auto dependents = dependents_.extract(trigger)) changed_.merge(dependents.mapped());
}

void Prerequisites::tell_pairings(const Job& other, const Positions& changed) {
  for (auto pair = paired_.lower_bound({other.id(), {}});
       pair != paired_.end() && pair->first == other.id(); ++pair) {
    for (Pairing& pairing : waiting_.at(pair->second).pairings) {
      if (pairing.other == other.id()) std::ranges::copy(changed, back_inserter(pairing.changed));
    }
    changed_.insert(pair->second);
  }
}

void Prerequisites::dismiss(Apid id) {
  const auto waiting = waiting_.extract(id);
  if (!waiting) return;
  for (const Apid other : waiting.mapped().pinned) {
    jobs_.pin(other, false);
    paired_.erase({other, id});
  }
}

void Prerequisites::admit(const Job& job) {
  dismiss(job.id());
  Waiting& waiting = waiting_[job.id()];
  for (const protocol::Dependency& dependency : job.options().dependencies) {
    TaskSet tasks = jobs_.select(dependency.of);
    const Job& other = *jobs_.find(tasks.job);
    jobs_.pin(waiting.pinned.emplace_back(other.id()), true);
    if (dependency.after == After::corresponding && job.is_array() && other.is_array() &&
        !tasks.positions) {
      waiting.pairings.push_back({other.id(), job.waiting(), other.positions({})});
      paired_.emplace(other.id(), job.id());
    } else {
      waiting.unmet.push_back({dependency, std::move(tasks)});
    }
  }
  if (job.options().begin) wakeups_.emplace(*job.options().begin, job.id());
  set_timer();
  look_again(job.id());
}

void Prerequisites::pause(const Job& job, std::string reason) {
  const auto waiting = waiting_.find(job.id());
  if (waiting != waiting_.end())
    pause(job.id(), waiting->second, kLengthOfPause, std::move(reason));
}

void Prerequisites::back_off(const Job& job, std::string reason) {
  const auto found = waiting_.find(job.id());
  if (found == waiting_.end()) return;
  Waiting& waiting = found->second;
  const Duration since_last = loop_.wall_now() - waiting.paused_until;
  // Tasks that were tried together count once.
  if (since_last < Duration()) return;
  const Duration doubled = since_last < kLongestPause ? 2 * waiting.pause_length : Duration();
  pause(job.id(), waiting, std::clamp<Duration>(doubled, kLengthOfPause, kLongestPause),
        std::move(reason));
}

void Prerequisites::pause(Apid id, Waiting& waiting, Duration length, std::string reason) {
  waiting.pause_length = length;
  waiting.paused_until = loop_.wall_now() + length;
  waiting.pause_reason = std::move(reason);
  wakeups_.emplace(waiting.paused_until, id);
  set_timer();
  look_again(id);
}

void Prerequisites::look_again(Apid id) {
  changed_.insert(id);
  changes_.note();
}

void Prerequisites::set_timer() {
  const WallTime now = loop_.wall_now();
  for (; !wakeups_.empty() && wakeups_.begin()->first <= now; wakeups_.erase(wakeups_.begin()))
    look_again(wakeups_.begin()->second);
  if (wakeups_.empty()) return timer_.cancel();
  timer_.after(std::min<Duration>(wakeups_.begin()->first - now, kLongestSleep),
               [this] { set_timer(); });
}

// A cancellation adds to the set, so a long chain of them needs no recursion.
std::optional<Apid> Prerequisites::take_ready() {
  while (!changed_.empty()) {
    if (const Apid id = changed_.extract(changed_.begin()).value(); review(id)) return id;
  }
  return std::nullopt;
}

// Returns whether it is ready.
bool Prerequisites::review(Apid id) {
  const auto found = waiting_.find(id);
  if (found == waiting_.end()) return false;
  Waiting& waiting = found->second;
  Job* job = jobs_.find(id);
  if (job != nullptr && !job->has_ended()) {
    std::erase_if(waiting.unmet, [&](const Unmet& unmet) { return is_settled(*job, unmet); });
    for (auto pairing = waiting.pairings.begin(); pairing != waiting.pairings.end();)
      pairing = is_settled(*job, *pairing) ? waiting.pairings.erase(pairing) : std::next(pairing);
  }
  if (job != nullptr && !job->has_ended()) return !job->waiting().empty() && !wait_of(*job);

  if (job != nullptr && job->options().begin) wakeups_.erase({*job->options().begin, id});
  dismiss(id);
  return false;
}

// Cancels the tasks whose partners have not succeeded. One without a partner waits for them all.
bool Prerequisites::is_settled(Job& job, Pairing& pairing) {
  const Job& other = *jobs_.find(pairing.other);
  std::map<TaskState, Positions> doomed;
  for (const unsigned partner : std::exchange(pairing.changed, {})) {
    const TaskState state = other.task(partner).state;
    const std::optional<unsigned> position = job.position_of(other.index(partner));
    if (!has_ended(state) || !position || !contains(pairing.unmet, *position)) continue;
    pairing.unmet -= *position;
    if (state != TaskState::completed) doomed[state].push_back(*position);
  }
  if (other.has_ended()) {
    const PositionSet rest = std::exchange(pairing.unmet, {});
    if (const TaskState state = summarize(other, {}).state; state != TaskState::completed)
      doomed[state].insert(doomed[state].end(), elements_begin(rest), elements_end(rest));
  }
  for (auto& [state, positions] : doomed) {
    const std::string why = fmt::format(
        "it waited for its partner in job {} to succeed, and that {}", other.id(), describe(state));
    std::ranges::sort(positions);
    jobs_.update(job, positions, [&](TaskRecord& task) { cancel(task, why, loop_.wall_now()); });
  }
  return pairing.unmet.empty();
}

// Cancels the job if the dependency has turned out the wrong way.
bool Prerequisites::is_settled(Job& job, const Unmet& unmet) {
  const After after = unmet.dependency.after;
  const Job& other = *jobs_.find(unmet.tasks.job);
  if (after == After::first_start) {
    if (other.count(TaskState::waiting) < other.size()) return true;
    dependents_[{other.id(), FirstStart{}}].insert(job.id());
    return false;
  }
  const TaskState pending = after == After::start ? TaskState::waiting : TaskState::running;
  if (other.has_any_until(pending, unmet.tasks)) {
    Trigger trigger{other.id(), pending};
    if (const auto& named = unmet.tasks.positions)
      trigger.second = other.last_until(pending, *named).value();
    dependents_[trigger].insert(job.id());
    return false;
  }
  if (after == After::end || after == After::start) return true;
  const TaskState state = summarize(other, unmet.tasks).state;
  if ((state == TaskState::completed) == (after == After::failure)) {
    const std::string why = fmt::format("it waited for {}, and that {}",
                                        awaited_event(unmet.dependency), describe(state));
    jobs_.update(job, job.positions({}), [&](TaskRecord& task) {
      if (task.state == TaskState::waiting) cancel(task, why, loop_.wall_now());
    });
  }
  return true;
}

std::optional<Prerequisites::Wait> Prerequisites::wait_of(const Job& job) const {
  if (job.options().held) return Wait{JobWait::hold, "it is held, until psmgr release"};
  const auto found = waiting_.find(job.id());
  if (found == waiting_.end()) return Wait{JobWait::turn, "it is being stored"};
  const Waiting& waiting = found->second;
  if (!waiting.unmet.empty())
    return Wait{JobWait::dependency, "it waits for " + awaited_event(waiting.unmet[0].dependency)};
  const WallTime now = loop_.wall_now();
  if (job.options().begin > now) return Wait{JobWait::begin, "it waits for its start time"};
  if (waiting.paused_until > now) return Wait{JobWait::room, waiting.pause_reason};
  if (job.waiting().empty() || !free_to_start(job, waiting).empty()) return std::nullopt;
  if (job.unheld().empty()) return Wait{JobWait::hold, "the rest are held, until psmgr release"};
  return Wait{JobWait::dependency, fmt::format("each task waits for its partner in job {}",
                                               waiting.pairings.front().other)};
}

PositionSet Prerequisites::free_to_start(const Job& job, const Waiting& waiting) {
  PositionSet tasks = job.unheld();
  for (const Pairing& pairing : waiting.pairings) tasks -= pairing.unmet;
  return tasks;
}

PositionSet Prerequisites::ready_tasks(const Job& job) const {
  return wait_of(job) ? PositionSet() : free_to_start(job, waiting_.at(job.id()));
}

}  // namespace psched::daemon
