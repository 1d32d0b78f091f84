#include "psched/daemon/jobs/job_table.h"

#include <utility>

#include "config/spelling.h"
#include "psched/daemon/runtime/rejection.h"
#include "psched/protocol/task_names.h"

namespace psched::daemon {
namespace {

// For each user.
constexpr std::size_t kMostEndedJobs = 10'000;
constexpr std::size_t kMostKeptTasks = 2 * protocol::kMostTasks;
constexpr Bytes kMostKeptBytes = 256 * kMiB;
// For each job.
constexpr std::size_t kMostKeptSteps = 40'000;

}  // namespace

unsigned JobTable::count_unfinished() const {
  std::size_t count = 0;
  for (const auto& [uid, holdings] : holdings_) count += holdings.unfinished;
  return static_cast<unsigned>(count);
}

const Job* JobTable::find(Apid id) const {
  const auto found = jobs_.find(id);
  return found == jobs_.end() ? nullptr : &found->second;
}

Job* JobTable::find(Apid id) {
  const auto found = jobs_.find(id);
  return found == jobs_.end() ? nullptr : &found->second;
}

const Job* JobTable::owner_of(Apid id) const {
  const auto later = jobs_.upper_bound(id);
  if (later == jobs_.begin()) return nullptr;
  const Job& job = std::prev(later)->second;
  return id <= job.last_id() ? &job : nullptr;
}

TaskSet JobTable::select(const protocol::TaskRef& tasks) const {
  const Job* job = owner_of(tasks.job);
  if (job == nullptr) {
    throw Rejection(protocol::Cause::unknown,
                    "there is no detached job {}; psview --jobs lists them", tasks.job);
  }
  const bool by_own_number = job->id() != tasks.job;
  if (tasks.indices.empty()) {
    if (!by_own_number) return {job->id()};
    return {job->id(), Positions{static_cast<unsigned>(number(tasks.job) - number(job->id()) - 1)}};
  }
  Positions positions;
  if (job->is_array() && !by_own_number) {
    for (const protocol::TaskIndex index : protocol::parse_array(tasks.indices).indices) {
      if (const auto position = job->position_of(index)) positions.push_back(*position);
    }
  }
  if (!positions.empty()) return {job->id(), std::move(positions)};
  throw Rejection(
      protocol::Cause::unknown, "job {} has no task {}; {}", tasks.job, excerpt(tasks.indices),
      job->is_array() && !by_own_number ? "its array is " + excerpt(job->options().array)
                                        : std::string("it is not an array"));
}

Bytes JobTable::weigh(const std::vector<protocol::Dependency>& dependencies) const {
  std::size_t named = 0;
  for (const protocol::Dependency& dependency : dependencies) {
    // The parts of a range that name no task cost time too.
    if (!dependency.of.indices.empty())
      named += protocol::parse_array(dependency.of.indices).indices.size();
    const Job* other = owner_of(dependency.of.job);
    if (dependency.after == protocol::After::corresponding && other != nullptr)
      named += other->size();
    if (named > protocol::kMostTasks)
      throw Error("its dependencies name over {} tasks; name whole jobs", protocol::kMostTasks);
    select(dependency.of);
  }
  return named * sizeof(unsigned) + 4 * dependencies.size() * sizeof(protocol::Dependency);
}

void JobTable::make_room_for(const Job& job) {
  const Holdings& held = holdings_[job.uid()];
  if (std::cmp_greater_equal(held.unfinished, settings_.posted_per_user)) {
    throw Rejection(protocol::Cause::busy,
                    "you have {} that have not ended, the most that /Global/PostedPerUser allows; "
                    "wait for some, or use --array",
                    counted(held.unfinished, "detached job"));
  }
  const auto is_full = [&] {
    return held.tasks + job.size() > kMostKeptTasks || held.size + job.weight() > kMostKeptBytes;
  };
  for (auto next = held.ended.begin();
       next != held.ended.end() && (is_full() || held.ended.size() >= kMostEndedJobs);) {
    if (const Apid id = *next++; !pinned_.contains(id)) forget(id);
  }
  if (!is_full()) return;
  throw Rejection(protocol::Cause::busy,
                  "your detached jobs may have {} tasks and take {} together; wait for some to end",
                  kMostKeptTasks, describe_size(kMostKeptBytes));
}

Job& JobTable::add(Job job) {
  const Apid id = job.id();
  Holdings& held = holdings_[job.uid()];
  held.tasks += job.size();
  held.size += job.weight();
  job.has_ended() ? void(held.ended.insert(id)) : void(++held.unfinished);
  return jobs_.emplace(id, std::move(job)).first->second;
}

void JobTable::forget(Apid id) {
  const Job& job = jobs_.at(id);
  Holdings& held = holdings_[job.uid()];
  held.tasks -= job.size();
  held.size -= job.weight();
  held.ended.erase(id);
  jobs_.erase(id);
  store_.erase(id);
}

void JobTable::forget_ended_before(WallTime when) {
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    const Job& job = next++->second;
    if (job.has_ended() && job.last_change() < when && !pinned_.contains(job.id()))
      forget(job.id());
  }
}

void JobTable::pin(Apid id, bool on) {
  on ? void(pinned_.insert(id)) : void(pinned_.erase(pinned_.find(id)));
}

void JobTable::update(Job& job, const Positions& positions, const Edit& edit) {
  change(job, positions, false, edit);
}

void JobTable::reopen(Job& job, const Positions& positions, const Edit& edit) {
  change(job, positions, true, edit);
}

void JobTable::amend(Job& job, JobRecord record) {
  apply(job, {.record = std::make_shared<const JobRecord>(std::move(record))});
  tell_observers(job, {});
}

void JobTable::change(Job& job, const Positions& positions, bool of_ended, const Edit& edit) {
  // Tasks that share a record share a change. These are stored by position, never by address.
  std::vector<JobChange> changes;
  std::map<const TaskRecord*, std::size_t> change_of;
  for (const unsigned position : positions) {
    const TaskRecord& task = job.task(position);
    if (has_ended(task.state) != of_ended) continue;
    const auto [entry, is_new] = change_of.try_emplace(&task, changes.size());
    JobChange& change = is_new ? changes.emplace_back() : changes[entry->second];
    if (is_new) edit(change.tasks = task);
    if (is_new || change.ranges.back().back() + 1 < position)
      change.ranges.push_back({position, position});
    change.ranges.back().back() = position;
  }
  if (changes.empty()) return;
  const bool had_ended = job.has_ended();
  for (JobChange& change : changes) apply(job, std::move(change));
  Holdings& held = holdings_[job.uid()];
  if (job.has_ended()) {
    --held.unfinished;
    held.ended.insert(job.id());
    store_.close(job.id(), job.can_run_again());
  } else if (had_ended) {
    ++held.unfinished;
    held.ended.erase(job.id());
  }
  tell_observers(job, positions);
}

void JobTable::note_step(Job& job, unsigned position, protocol::StepStatus step) {
  const bool has_room = job.count_steps() < kMostKeptSteps &&
                        holdings_[job.uid()].size + Job::kWeightOfStep <= kMostKeptBytes;
  if (has_room || job.steps(position).contains(step.number))
    apply(job, {.step = StepChange{position, std::move(step)}});
}

void JobTable::hold(Job& job, bool on, bool imposed) {
  apply(job, {.held = on, .hold_is_imposed = imposed});
  tell_observers(job, {});
}

void JobTable::apply(Job& job, JobChange change) {
  Bytes& held = holdings_[job.uid()].size;
  held -= job.weight();
  job.apply(change);
  held += job.weight();
  // That a task runs is in its runner's note.
  if (change.tasks.state != TaskState::running || change.tasks.leased ||
      change.tasks.pending_order != PendingOrder::undecided || job.is_listed()) {
    store_.add(job.id(), std::move(change));
  }
}

void JobTable::tell_observers(const Job& job, const Positions& changed) const {
  for (const Observer& observer : observers_) observer(job, changed);
}

}  // namespace psched::daemon
