#include "psched/daemon/queue/gates.h"

#include <algorithm>

#include "config/spelling.h"
#include "psched/daemon/queue/job_status.h"
#include "psched/daemon/queue/run_outcome.h"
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

Gates::Gates(Loop& loop, Changes& changes, JobTable& jobs)
    : loop_(loop), changes_(changes), jobs_(jobs), timer_(loop) {
  jobs_.observe([this](const Job& job) {
    look_again(job.id());
    const auto waiting = dependents_.find(job.id());
    if (waiting != dependents_.end())
      changed_.insert(waiting->second.begin(), waiting->second.end());
  });
}

Gates::Stream Gates::stream_of(const Job& job) {
  return {job.uid(), job.is_array() ? job.id() : Apid{}};
}

void Gates::admit(const Job& job) {
  Gate& gate = gates_[job.id()];
  gate.stream = stream_of(job);
  for (const protocol::Dependency& dependency : job.options().dependencies) {
    gate.unmet.push_back({dependency, jobs_.select(dependency.of)});
    const Apid other = gate.unmet.back().tasks.job;
    dependents_[other].insert(job.id());
    jobs_.pin(gate.pinned.emplace_back(other), true);
  }
  if (job.options().begin) wakeups_.emplace(*job.options().begin, job.id());
  set_timer();
  look_again(job.id());
}

void Gates::pause(const Job& job, std::string reason) {
  const auto gate = gates_.find(job.id());
  if (gate != gates_.end()) pause(job.id(), gate->second, kLengthOfPause, std::move(reason));
}

void Gates::back_off(const Job& job, std::string reason) {
  const auto found = gates_.find(job.id());
  if (found == gates_.end()) return;
  Gate& gate = found->second;
  const Duration since_last = loop_.wall_now() - gate.paused_until;
  // Tasks that were tried together count once.
  if (since_last < Duration()) return;
  const Duration doubled = since_last < kLongestPause ? 2 * gate.pause_length : Duration();
  pause(job.id(), gate, std::clamp<Duration>(doubled, kLengthOfPause, kLongestPause),
        std::move(reason));
}

void Gates::pause(Apid id, Gate& gate, Duration length, std::string reason) {
  gate.pause_length = length;
  gate.paused_until = loop_.wall_now() + length;
  gate.pause_reason = std::move(reason);
  wakeups_.emplace(gate.paused_until, id);
  set_timer();
  look_again(id);
}

void Gates::look_again(Apid id) {
  changed_.insert(id);
  changes_.note();
}

void Gates::set_timer() {
  const WallTime now = loop_.wall_now();
  for (; !wakeups_.empty() && wakeups_.begin()->first <= now; wakeups_.erase(wakeups_.begin()))
    look_again(wakeups_.begin()->second);
  if (wakeups_.empty()) return timer_.cancel();
  timer_.after(std::min<Duration>(wakeups_.begin()->first - now, kLongestSleep),
               [this] { set_timer(); });
}

// A cancellation adds to the set, so a long chain of them needs no recursion.
void Gates::review() {
  while (!changed_.empty()) review(changed_.extract(changed_.begin()).value());
}

void Gates::review(Apid id) {
  const auto found = gates_.find(id);
  if (found == gates_.end()) return;
  Gate& gate = found->second;
  Job* job = jobs_.find(id);
  if (job != nullptr && !job->has_ended()) check_dependencies(*job, gate);

  std::set<Apid>& open = open_[gate.stream];
  const bool is_open = job != nullptr && job->count(TaskState::waiting) > 0 && !wait_of(*job);
  is_open ? void(open.insert(id)) : void(open.erase(id));
  if (open.empty()) open_.erase(gate.stream);

  if (job != nullptr && !job->has_ended()) return;
  if (job != nullptr && job->options().begin) wakeups_.erase({*job->options().begin, id});
  for (const Unmet& unmet : gate.unmet) drop(id, unmet);
  for (const Apid other : gate.pinned) jobs_.pin(other, false);
  gates_.erase(found);
}

void Gates::check_dependencies(Job& job, Gate& gate) {
  std::erase_if(gate.unmet, [&](const Unmet& unmet) {
    const After after = unmet.dependency.after;
    const Job& other = *jobs_.find(unmet.tasks.job);
    const TaskState pending = after == After::start ? TaskState::waiting : TaskState::running;
    if (other.has_any_until(pending, unmet.tasks)) return false;
    if (after == After::success || after == After::failure) {
      const TaskState state = summarize(other, unmet.tasks).state;
      if ((state == TaskState::completed) != (after == After::success)) {
        const std::string why = fmt::format("it waited for {}, and that {}",
                                            awaited_event(unmet.dependency), describe(state));
        jobs_.update(job, job.positions({}),
                     [&](TaskRecord& task) { cancel(task, why, loop_.wall_now()); });
      }
    }
    drop(job.id(), unmet);
    return true;
  });
}

void Gates::drop(Apid id, const Unmet& unmet) {
  std::multiset<Apid>& waiting = dependents_.at(unmet.tasks.job);
  waiting.erase(waiting.find(id));
  if (waiting.empty()) dependents_.erase(unmet.tasks.job);
}

std::optional<Gates::Wait> Gates::wait_of(const Job& job) const {
  if (job.options().held) return Wait{JobWait::hold, "it is held, until psmgr release"};
  const auto found = gates_.find(job.id());
  if (found == gates_.end()) return Wait{JobWait::turn, "it is being stored"};
  const Gate& gate = found->second;
  if (!gate.unmet.empty())
    return Wait{JobWait::dependency, "it waits for " + awaited_event(gate.unmet[0].dependency)};
  const WallTime now = loop_.wall_now();
  if (job.options().begin > now) return Wait{JobWait::begin, "it waits for its start time"};
  if (gate.paused_until > now) return Wait{JobWait::room, gate.pause_reason};
  return std::nullopt;
}

}  // namespace psched::daemon
