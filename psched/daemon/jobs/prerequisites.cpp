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
  constexpr std::array kVerbs{"succeed", "end", "fail", "start"};
  return fmt::format("job {} to {}", excerpt(format_task_ref(dependency.of)),
                     kVerbs.at(static_cast<std::size_t>(dependency.after)));
}

}  // namespace

Prerequisites::Prerequisites(Loop& loop, Changes& changes, JobTable& jobs)
    : loop_(loop), changes_(changes), jobs_(jobs), timer_(loop) {
  jobs_.observe([this](const Job& job, const Positions& changed) {
    look_again(job.id());
    for (const unsigned position : changed) fire({job.id(), position});
    for (const TaskState state : {TaskState::waiting, TaskState::running}) {
      if (!job.has_any_until(state, {})) fire({job.id(), state});
    }
  });
}

void Prerequisites::fire(const Trigger& trigger) {
  if (auto dependents = dependents_.extract(trigger)) changed_.merge(dependents.mapped());
}

void Prerequisites::admit(const Job& job) {
  Waiting& waiting = waiting_[job.id()];
  for (const protocol::Dependency& dependency : job.options().dependencies) {
    waiting.unmet.push_back({dependency, jobs_.select(dependency.of)});
    jobs_.pin(waiting.pinned.emplace_back(waiting.unmet.back().tasks.job), true);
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
  if (job != nullptr && !job->has_ended())
    std::erase_if(waiting.unmet, [&](const Unmet& unmet) { return is_settled(*job, unmet); });
  if (job != nullptr && !job->has_ended()) return job->first_waiting() && !wait_of(*job);

  if (job != nullptr && job->options().begin) wakeups_.erase({*job->options().begin, id});
  for (const Apid other : waiting.pinned) jobs_.pin(other, false);
  waiting_.erase(found);
  return false;
}

// Cancels the job if the dependency has turned out the wrong way.
bool Prerequisites::is_settled(Job& job, const Unmet& unmet) {
  const After after = unmet.dependency.after;
  const Job& other = *jobs_.find(unmet.tasks.job);
  const TaskState pending = after == After::start ? TaskState::waiting : TaskState::running;
  if (other.has_any_until(pending, unmet.tasks)) {
    Trigger trigger{other.id(), pending};
    if (const auto& named = unmet.tasks.positions)
      trigger.second = other.last_until(pending, *named).value();
    dependents_[trigger].insert(job.id());
    return false;
  }
  if (after != After::success && after != After::failure) return true;
  const TaskState state = summarize(other, unmet.tasks).state;
  if ((state == TaskState::completed) != (after == After::success)) {
    const std::string why = fmt::format("it waited for {}, and that {}",
                                        awaited_event(unmet.dependency), describe(state));
    jobs_.update(job, job.positions({}),
                 [&](TaskRecord& task) { cancel(task, why, loop_.wall_now()); });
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
  return std::nullopt;
}

}  // namespace psched::daemon
