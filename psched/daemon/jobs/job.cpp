#include "psched/daemon/jobs/job.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "psched/protocol/task_names.h"

namespace psched::daemon {

Job::Job(JobRecord record) : record_(std::move(record)), last_change_(record_.application.posted) {
  if (is_array()) {
    protocol::Array array = protocol::parse_array(options().array);
    indices_ = std::move(array.indices);
    most_at_once_ = array.most_at_once;
  }
  tasks_.assign(indices_.size(), std::make_shared<TaskRecord>());
  counts_.front() = size();
}

std::optional<unsigned> Job::position_of(protocol::TaskIndex index) const {
  const auto found = std::ranges::lower_bound(indices_, index);
  if (found == indices_.end() || *found != index) return std::nullopt;
  return found - indices_.begin();
}

Apid Job::task_id(unsigned position) const {
  return is_array() ? Apid(number(id()) + 1 + position) : id();
}

Positions Job::positions(const TaskSet& selection) const {
  if (selection.positions) return *selection.positions;
  Positions all(size());
  std::iota(all.begin(), all.end(), 0U);
  return all;
}

bool Job::has_any_until(TaskState state, const TaskSet& selection) const {
  if (selection.positions) return last_until(state, *selection.positions).has_value();
  return std::any_of(counts_.begin(), counts_.begin() + static_cast<int>(state) + 1,
                     [](unsigned count) { return count > 0; });
}

std::optional<unsigned> Job::last_until(TaskState state, const Positions& positions) const {
  const auto found = std::find_if(positions.rbegin(), positions.rend(),
                                  [&](unsigned position) { return task(position).state <= state; });
  return found == positions.rend() ? std::nullopt : std::optional(*found);
}

std::optional<unsigned> Job::first_waiting() const {
  return first_waiting_ < size() ? std::optional(first_waiting_) : std::nullopt;
}

const Job::Steps& Job::steps(unsigned position) const {
  static const Steps kNone;
  const auto found = steps_.find(position);
  return found == steps_.end() ? kNone : found->second;
}

void Job::apply(const JobChange& change) {
  if (change.step) {
    const auto& [position, step] = *change.step;
    if (steps_[position].insert_or_assign(step.number, step).second) ++step_count_;
  }
  if (change.held) {
    record_.options.held = *change.held;
    hold_is_imposed_ = change.hold_is_imposed;
  }
  last_change_ = std::max(last_change_, change.tasks.ended.value_or(last_change_));
  const auto shared = std::make_shared<TaskRecord>(change.tasks);
  for (const auto& [first, last] : change.ranges) {
    const bool waits = shared->state == TaskState::waiting;
    if (waits) first_waiting_ = std::min(first_waiting_, first);
    for (unsigned position = first; position <= last && position < size(); ++position) {
      if (waits && steps_.contains(position))
        step_count_ -= steps_.extract(position).mapped().size();
      --counts_.at(static_cast<std::size_t>(std::exchange(tasks_[position], shared)->state));
      ++counts_.at(static_cast<std::size_t>(shared->state));
    }
  }
  while (first_waiting_ < size() && task(first_waiting_).state != TaskState::waiting)
    ++first_waiting_;
}

}  // namespace psched::daemon
