// Jobs, as the messages and the stored queue describe them.
//
// A job has one task, or one for each index of its array. Each run of a task is an application,
// unless the tasks are so short that they run one after another in a slot.
// Jobs are numbered among the applications: a single job's task has the job's own number, and an
// array's tasks have those that follow it. That is the apid of a task's first run, unless the
// daemon has been restarted since the job was submitted.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/fields.h"
#include "config/units.h"

namespace psched::protocol {

using TaskIndex = std::uint32_t;

// A job, or some of its array's tasks. A task's own number in `job` names that task.
struct TaskRef {
  Apid job{};
  std::string indices;  // As "1-9:2,15"; empty for all.
  PSCHED_FIELDS(job, indices)
};

// When the other job must have: succeeded; ended in any way; ended without success; started all
// its tasks; started one. Under `corresponding` each task waits for the success of the one with its
// index.
PSCHED_ENUM(After, success, end, failure, start, first_start, corresponding);

struct Dependency {
  After after = After::success;
  TaskRef of;
  PSCHED_FIELDS(after, of)
};

struct JobOptions {
  std::string name;                      // Empty: its program's.
  std::string array;                     // As "1-1000:2,2000%8"; empty for a single job.
  std::vector<Dependency> dependencies;  // All must be met.
  std::optional<WallTime> begin;
  bool held = false;
  unsigned retries = 0;            // Further runs of a task that has failed or was interrupted.
  bool rerun_interrupted = false;  // Whatever `retries` says.
  std::string queue;               // A label: the partition that Slurm's commands were asked for.
  bool may_use_slots = false;      // One worker can run its tasks in turn.
  bool is_herald = false;  // It only tells its owner of the job that it waits for; see heralds.h.
  PSCHED_FIELDS(name, array, dependencies, begin, held, retries, rerun_interrupted, queue,
                may_use_slots, is_herald)
};

// `waiting` includes posted. `running` lasts from the launch until the last process has gone,
// whether or not it has its slice. `interrupted`: its processes were lost, as in a reboot.
PSCHED_ENUM(TaskState, waiting, running, completed, failed, timed_out, interrupted, cancelled);

constexpr bool has_ended(TaskState state) { return state > TaskState::running; }

// What a run or a step has used.
struct Use {
  Duration cpu_time{};
  Duration system_time{};  // Of that.
  Bytes peak_memory = 0;
  PSCHED_FIELDS(cpu_time, system_time, peak_memory)
};

// For an owner who has asked for far more memory than was used; otherwise empty.
std::string advice_on_claim(Bytes claimed, Bytes peak);

// One srun in a task's last run.
struct StepStatus {
  unsigned number = 0;
  std::string name;
  unsigned pes = 0;
  unsigned cpus = 0;
  int pid = 0;  // Of its srun.
  WallTime started;
  std::optional<WallTime> ended;
  TaskState state = TaskState::running;  // `cancelled` if a signal ended it.
  int status = 0;
  bool out_of_memory = false;  // A process was killed for outgrowing the step's own limit.
  Use use;
  PSCHED_FIELDS(number, name, pes, cpus, pid, started, ended, state, status, out_of_memory, use)
};

struct TaskStatus {
  TaskIndex index = 0;  // Zero for a single job.
  Apid id{};
  TaskState state = TaskState::waiting;
  unsigned runs = 0;
  std::optional<Apid> apid;  // Of its last run.
  std::optional<WallTime> started;
  std::optional<WallTime> ended;
  int status = 0;      // As aprun's; 143 if it was cancelled before it ran, and 1 if there is none.
  std::string ending;  // In words, unless `status` says it all.
  bool held = false;   // By itself, and not with its whole job.
  bool cancelling = false;        // It was cancelled, and its processes have yet to end.
  bool out_of_memory = false;     // It outgrew the job's memory, or the machine was short.
  Use use;                        // Of its last run that has ended, with its steps.
  std::vector<StepStatus> steps;  // By number, if they were asked for.
  PSCHED_FIELDS(index, id, state, runs, apid, started, ended, status, ending, held, cancelling,
                out_of_memory, use, steps)
};

// What the first of a job's waiting tasks waits for.
PSCHED_ENUM(JobWait, nothing, hold, dependency, begin, throttle, turn, room);

struct JobStatus {
  Apid id{};
  UserId uid = 0;
  std::string user;
  JobOptions options;  // With its name, and whether it is held now.
  std::string command;
  bool attached = false;  // Its submitter runs it, and waits for it.
  unsigned pes = 0;
  unsigned cpus = 0;      // For each task, as are the next two.
  Bytes memory = 0;       // Zero without -m.
  Bytes peak_memory = 0;  // The largest of its ended tasks'.
  std::optional<Duration> time_limit;
  WallTime submitted;
  std::optional<WallTime> started;  // Its first task.
  std::optional<WallTime> ended;    // Its last, once all have.
  // Running if any task is, else waiting if any is, else the last in TaskState that any has.
  TaskState state = TaskState::waiting;
  int status = 0;                        // The largest of its ended tasks'.
  std::string ending;                    // That of a task with that status.
  std::map<TaskState, unsigned> counts;  // Without the zeros.
  std::string waiting_indices;           // Of an array, as "7-1000".
  JobWait waits_for = JobWait::nothing;
  std::string reason;  // The same in words, and whether any task is halted.
  std::map<std::string, std::string>
      details;                    // As submitted; only for its owner and administrators.
  std::vector<TaskStatus> tasks;  // By index, if they were asked for.
  PSCHED_FIELDS(id, uid, user, options, command, attached, pes, cpus, memory, peak_memory,
                time_limit, submitted, started, ended, state, status, ending, counts,
                waiting_indices, waits_for, reason, details, tasks)
};

// Which tasks a listing has. `not_waiting` is what has run or runs.
PSCHED_ENUM(TaskDetail, none, running, not_waiting, all, unsuccessful);

struct JobFilter {
  std::vector<Apid> ids;  // Empty: any. A task's own number finds its job.
  std::string name;
  std::string user;    // A name or a number.
  bool ended = false;  // Also the jobs that have ended.
  TaskDetail tasks = TaskDetail::none;
  bool steps = false;  // With those tasks' steps.
  // Of a job that these name only in part, it has those tasks, whatever their state, and no others.
  std::vector<TaskRef> named;
  std::optional<unsigned> most_tasks;  // Of each job.
  PSCHED_FIELDS(ids, name, user, ended, tasks, steps, named, most_tasks)
};

// `signal` goes to the running tasks, and one that asks them to end also cancels. `cancel` sends
// SIGTERM, and SIGKILL after the time of grace. `requeue` does the same to running tasks,
// which then wait again; if none runs, it is for those that have ended. `requeue_failed` is for
// those that have ended without success. A hold leaves running tasks alone.
PSCHED_ENUM(JobOrder, signal, cancel, hold, release, requeue, requeue_failed);

// Which of a task's processes get a signal: all; its first PE alone; or those of its steps. Only a
// signal to all can cancel.
PSCHED_ENUM(Recipients, all, script, steps);

}  // namespace psched::protocol
