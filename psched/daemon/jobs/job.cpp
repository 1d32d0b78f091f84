#include "psched/daemon/jobs/job.h"

#include <algorithm>
#include <numeric>
#include <ranges>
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
  unheld_ = waiting_ = PositionSet(PositionSet::interval_type::right_open(0, size()));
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

std::optional<WallTime> Job::first_start() const {
  if (!is_array()) return task(0).started;
  return count(TaskState::waiting) < size() ? first_start_ : std::nullopt;
}

const TaskRecord* Job::worst() const {
  if (!is_array()) return has_ended() ? &task(0) : nullptr;
  for (const auto& [key, digest] : std::views::reverse(digests_)) {
    if (!digest.expired()) return digest.lock().get();
  }
  return nullptr;
}

// Endings may name files, so there could be as many as tasks.
std::shared_ptr<const TaskRecord> Job::digest_of(const TaskRecord& task) {
  constexpr std::size_t kMostEndings = 1000;
  const std::string ending = digests_.size() < kMostEndings ? task.ending : "";
  auto& known =
      digests_[{task.status, task.state, task.runs, task.retries, task.out_of_memory, ending}];
  if (auto digest = known.lock()) return digest;
  auto digest = std::make_shared<const TaskRecord>(TaskRecord{.state = task.state,
                                                              .runs = task.runs,
                                                              .retries = task.retries,
                                                              .status = task.status,
                                                              .ending = ending,
                                                              .out_of_memory = task.out_of_memory});
  known = digest;
  return digest;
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
  if (change.record) {
    record_ = *change.record;
    if (is_array()) most_at_once_ = protocol::parse_array(options().array).most_at_once;
  }
  if (change.ranges.empty()) return;

  const TaskRecord& now = change.tasks;
  last_change_ = std::max(last_change_, now.ended.value_or(last_change_));
  last_apid_ = std::max(last_apid_, now.apid);
  if (protocol::has_ended(now.state)) peak_memory_ = std::max(peak_memory_, now.use.peak_memory);
  if (now.started) first_start_ = std::min(*now.started, first_start_.value_or(*now.started));
  const auto shared = is_digest(now) ? digest_of(now) : std::make_shared<const TaskRecord>(now);
  const bool waits = now.state == TaskState::waiting;
  for (const auto& [first, last] : change.ranges) {
    if (first > last || last >= size()) continue;
    const auto range = PositionSet::interval_type::right_open(first, last + 1);
    waits ? waiting_ += range : waiting_ -= range;
    waits&& !now.held ? unheld_ += range : unheld_ -= range;
    for (unsigned position = first; position <= last; ++position) {
      if (waits && steps_.contains(position))
        step_count_ -= steps_.extract(position).mapped().size();
      --counts_.at(static_cast<std::size_t>(std::exchange(tasks_[position], shared)->state));
      ++counts_.at(static_cast<std::size_t>(now.state));
    }
  }
}

}  // namespace psched::daemon
