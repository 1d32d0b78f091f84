// Jobs as Slurm lists them: a row for each task, and one for all of an array's waiting tasks.
#pragma once

#include "psched/protocol/job_records.h"
#include "psched/slurm_commands/options.h"

namespace psched::slurm_commands {

struct JobRow {
  const protocol::JobStatus* job = nullptr;
  protocol::TaskStatus task;
  std::string indices;  // "3" or "4-9%2"; empty outside an array.
  std::string_view host;
  WallTime now;
  bool is_batch_step = false;  // sacct's second line for a job.

  std::string id() const;  // "7", "7_3" or "7_[4-9%2]"
  std::string raw_id() const { return fmt::to_string(task.id); }
  protocol::TaskRef ref() const;
  bool has_started() const { return task.started && task.state != protocol::TaskState::waiting; }
  std::string_view state() const;  // "PENDING"
  std::string_view reason() const;
  int signal() const;  // That ended it, or zero.
  int code() const;
  std::string exit_code() const { return fmt::format("{}:{}", code(), signal()); }
  Duration elapsed() const;
  std::optional<WallTime> start() const;  // Also when it is only planned.
  std::optional<WallTime> end() const;    // Also the earliest that its limit can end it.
  std::string dependency() const;
  std::string node() const { return std::string(has_started() ? host : ""); }
  std::string detail(const std::string& key, std::string_view otherwise = "") const;
  std::string partition() const;
  std::string tasks() const { return detail("tasks", std::to_string(job->pes)); }
  unsigned cpus_per_task() const;
  std::string tres() const;
  // The path for "output" or "error".
  std::string file(const std::string& stream) const;
};

// An empty list admits all.
struct Selection {
  std::vector<protocol::TaskRef> ids;
  Words users;
  Words names;
  Words partitions;
  Words accounts;
  std::vector<std::string_view> states;  // As JobRow::state() has them.
  bool each_task = false;                // Also waiting tasks have a row each.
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
