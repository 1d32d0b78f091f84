// One job and its tasks. A task is named by its position in the array; a single job has
// one.
#pragma once

#include <array>
#include <boost/icl/interval_set.hpp>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "kernel_iface/self_identity.h"
#include "psched/daemon/storage/app_record.h"
#include "psched/protocol/job_records.h"

namespace psched::daemon {

using protocol::TaskState;

// What a job is, apart from what has become of its tasks.
struct JobRecord {
  static constexpr unsigned kFormat = 1;

  unsigned format = kFormat;
  Apid id{};
  AppRecord application;  // Each run's starts as a copy.
  protocol::JobOptions options;
  std::map<std::string, std::string> details;
  kernel::Identity owner;
  unsigned cpus = 0;
  Bytes size = 0;  // What keeping it costs, on the disk and in memory, apart from its tasks.
  PSCHED_FIELDS(format, id, application, options, details, owner, cpus, size)
};

// What becomes of a task once its present run has ended, however that ends.
PSCHED_ENUM(PendingOrder, undecided, cancel, requeue);

struct TaskRecord {
  TaskState state = TaskState::waiting;
  PendingOrder pending_order = PendingOrder::undecided;
  unsigned runs = 0;
  unsigned retries = 0;
  // In a row, its runner ended for no known cause before it started the program. It is not
  // stored: crashes do that.
  unsigned false_starts = 0;
  Apid apid{};  // Of its latest run. Each run's is higher than the last's.
  std::optional<WallTime> started;
  std::optional<WallTime> ended;
  int status = 0;
  std::string ending;
  bool out_of_memory = false;
  protocol::Use use;
  bool held = false;
  bool leased = false;  // It counts as running from when a slot has it, and `apid` is the slot's.

  // As PSCHED_FIELDS, with the keys that released daemons store.
  using Reflected = void;
  static void each_field(auto& self, auto&& visit) {
    visit("state", self.state);
    visit("fate", self.pending_order);
    visit("runs", self.runs);
    visit("retries", self.retries);
    visit("apid", self.apid);
    visit("started", self.started);
    visit("ended", self.ended);
    visit("status", self.status);
    visit("ending", self.ending);
    visit("out_of_memory", self.out_of_memory);
    visit("use", self.use);
    visit("held", self.held);
    visit("leased", self.leased);
  }
};

// A step that has begun, or is now otherwise.
struct StepChange {
  unsigned position = 0;
  protocol::StepStatus step;
  PSCHED_FIELDS(position, step)
};

// What is stored of a job after its record.
struct JobChange {
  std::vector<std::array<unsigned, 2>> ranges;  // Of positions; each first and last.
  TaskRecord tasks;                             // What each of those is now.
  std::optional<bool> held;
  bool hold_is_imposed = false;  // Its owner cannot release it.
  std::optional<StepChange> step;
  std::shared_ptr<const JobRecord> record;  // In place of the one that it has.
  PSCHED_FIELDS(ranges, tasks, held, hold_is_imposed, step)
};

using Positions = std::vector<unsigned>;  // In order.
using PositionSet = boost::icl::interval_set<unsigned>;

// Some of a job's tasks. It takes no memory to name them all.
struct TaskSet {
  Apid job{};
  std::optional<Positions> positions;
};

class Job {
 public:
  using Steps = std::map<unsigned, protocol::StepStatus>;
  static constexpr Bytes kWeightOfStep = 512;

  // Throws if its array cannot be read.
  explicit Job(JobRecord record);

  const JobRecord& record() const { return record_; }
  Apid id() const { return record_.id; }
  UserId uid() const { return record_.application.posting.uid; }
  const protocol::JobOptions& options() const { return record_.options; }
  // Its submitter ran it, or it was made of a checkpoint whose aprun had gone. It has no spec, and
  // so only this one run.
  bool began_attached() const { return is_listed() || record_.application.is_stored(); }
  bool is_listed() const { return record_.application.listed; }
  bool is_array() const { return !record_.options.array.empty(); }
  bool hold_is_imposed() const { return hold_is_imposed_; }
  unsigned most_at_once() const { return most_at_once_; }  // Zero for no limit.

  unsigned size() const { return static_cast<unsigned>(tasks_.size()); }
  // Of an array's ended task it is only a digest, without its apid, its times and its use. The
  // store has those.
  const TaskRecord& task(unsigned position) const { return *tasks_[position]; }
  bool is_digest(const TaskRecord& task) const {
    return is_array() && protocol::has_ended(task.state);
  }
  protocol::TaskIndex index(unsigned position) const { return indices_[position]; }
  std::optional<unsigned> position_of(protocol::TaskIndex index) const;
  Apid task_id(unsigned position) const;
  Apid last_id() const { return task_id(size() - 1); }
  Apid last_apid() const { return last_apid_; }  // Of any run.

  // Of its last run, by number.
  const Steps& steps(unsigned position) const;
  std::size_t count_steps() const { return step_count_; }
  // What keeping it costs, apart from its tasks.
  Bytes weight() const { return record_.size + step_count_ * kWeightOfStep; }

  unsigned count(TaskState state) const { return counts_.at(static_cast<std::size_t>(state)); }
  bool has_ended() const { return count(TaskState::waiting) + count(TaskState::running) == 0; }
  // Whether it has its spec. That goes once all its tasks have succeeded.
  bool can_run_again() const {
    return !began_attached() && (options().is_herald || count(TaskState::completed) < size());
  }
  WallTime last_change() const { return last_change_; }
  std::optional<WallTime> first_start() const;
  Bytes peak_memory() const { return peak_memory_; }
  // An ended task with the largest status, if any has ended.
  const TaskRecord* worst() const;
  Positions positions(const TaskSet& selection) const;
  // Whether one of them is in a state no later than this. Quick while tasks go in order.
  bool has_any_until(TaskState state, const TaskSet& selection) const;
  std::optional<unsigned> last_until(TaskState state, const Positions& positions) const;
  const PositionSet& waiting() const { return waiting_; }
  // Those of them that are not held by themselves.
  const PositionSet& unheld() const { return unheld_; }

  void apply(const JobChange& change);

 private:
  std::shared_ptr<const TaskRecord> digest_of(const TaskRecord& task);

  JobRecord record_;
  std::vector<protocol::TaskIndex> indices_{0};
  unsigned most_at_once_ = 0;
  bool hold_is_imposed_ = false;
  // Tasks that have had the same history share a record.
  std::vector<std::shared_ptr<const TaskRecord>> tasks_;
  std::array<unsigned, names_of(TaskState{}).size()> counts_{};
  std::map<unsigned, Steps> steps_;  // By position.
  std::size_t step_count_ = 0;
  // By status first. One that no task has any more has expired.
  std::map<std::tuple<int, TaskState, unsigned, unsigned, bool, std::string>,
           std::weak_ptr<const TaskRecord>>
      digests_;
  PositionSet waiting_;
  PositionSet unheld_;
  Apid last_apid_{};
  Bytes peak_memory_ = 0;
  std::optional<WallTime> first_start_;
  WallTime last_change_;
};

}  // namespace psched::daemon
