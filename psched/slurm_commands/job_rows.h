// Jobs as Slurm lists them: a row for each task, and one for all of an array's waiting tasks.
#pragma once

#include "psched/protocol/job_records.h"
#include "psched/slurm_commands/options.h"

namespace psched::slurm_commands {

// How long squeue and scontrol go on showing a job that has ended: Slurm's MinJobAge.
inline constexpr Duration kShownAfterEnd = std::chrono::minutes(5);

// A step's row has the step's state, times and use in `task`.
struct StepOfRow {
  std::string id;  // "batch", or its number.
  std::string name;
  unsigned tasks = 1;
  unsigned cpus = 1;
  int srun = 0;  // Its pid; zero if the step is the job's own PEs.
};

struct JobRow {
  const protocol::JobStatus* job = nullptr;
  protocol::TaskStatus task;
  std::string indices;  // "3" or "4-9%2"; empty outside an array.
  std::string_view host;
  WallTime now;
  std::optional<StepOfRow> step;
  char unit = '\0';  // For sizes, as format_memory() takes it.

  std::string id() const;  // "7", "7_3", "7_[4-9%2]" or "7_3.batch"
  std::string raw_id() const;
  // As in Slurm, an array's last task has the array's number.
  bool is_last_of_array() const;
  bool is_forgotten() const { return has_ended(task.state) && task.ended < now - kShownAfterEnd; }
  protocol::TaskRef ref() const;
  bool has_started() const { return task.started && task.state != protocol::TaskState::waiting; }
  std::string_view state() const;  // "PENDING"
  std::string_view reason() const;
  int signal() const;  // That ended it, or zero.
  int code() const;
  std::string exit_code() const;
  Duration elapsed() const;
  std::optional<WallTime> start() const;  // Also when it is only planned.
  std::optional<WallTime> end() const;    // Also the earliest that its limit can end it.
  std::string dependency() const;
  std::string node() const { return std::string(has_started() ? host : ""); }
  std::string detail(const std::string& key, std::string_view otherwise = "") const;
  std::string partition() const;
  std::string account() const { return detail("account", job->user); }
  std::string qos() const;
  std::string name() const { return step ? step->name : job->options.name; }
  unsigned cpus() const { return step ? step->cpus : job->cpus; }
  std::string tasks() const { return detail("tasks", std::to_string(job->pes)); }
  std::string cpus_per_task() const;
  std::string least_cpus() const { return detail("least-cpus", cpus_per_task()); }  // On a node.
  std::string tres() const;  // "cpu=2,mem=1G,node=1"
  // The path for "output" or "error".
  std::string file(const std::string& stream) const;
  // The rows of its steps, the script's first.
  std::vector<JobRow> steps() const;
};

// An empty list admits all.
struct Selection {
  std::vector<protocol::TaskRef> ids;
  Words steps;  // As "7.batch", for those of the ids that were given so.
  Words users;
  Words names;
  Words partitions;
  Words accounts;
  std::vector<std::string_view> states;  // As JobRow::state() has them.
  bool each_task = false;                // Also waiting tasks have a row each.
  bool with_steps = false;

  // Of a row that select_rows() has given, or one of its steps.
  bool has_step_of(const JobRow& row) const;
};

// Reads --jobs, --user, --me, --name, --partition, --account and --states, where they were given.
Selection read_selection(const Arguments& arguments);
// "7", "7_3" or "7_[1-3,9]", with commas between. A step, as in "7.batch", stands for its job.
std::vector<protocol::TaskRef> parse_job_ids(std::string_view text);

// The rows point into `jobs`.
std::vector<JobRow> select_rows(const std::vector<protocol::JobStatus>& jobs,
                                const Selection& selection, std::string_view host, WallTime now);

// "PD" for "PENDING".
std::string_view state_code(std::string_view state);
// The signal behind aprun's status, or zero.
int fatal_signal(protocol::TaskState state, int status, std::string_view ending);

}  // namespace psched::slurm_commands
