// Follows a job's counts: a bar while it runs, and a line on how it has ended.
#pragma once

#include "psched/commands/common/job_queries.h"
#include "psched/commands/common/progress.h"

namespace psched::commands {

class JobWatch {
 public:
  explicit JobWatch(Apid job) : id_(job) {}

  // With those of its tasks, if any are named. None while the daemon is down; after a minute of
  // that it throws. On a terminal it redraws the bar of an array.
  std::optional<protocol::JobStatus> look(const std::string& indices = "");
  bool is_shown() const { return line_.on_terminal(); }
  void hide() { line_.clear(); }

 private:
  void draw(const protocol::JobStatus& job);

  const Apid id_;
  const ListJobs list_ = daemons_jobs(Asking::starting);
  ProgressLine line_;
  std::optional<Time> down_since_;
  Time next_drawing_;
  // When tasks had first been seen to end, and how many.
  std::optional<std::pair<Time, unsigned>> pace_from_;
};

// For one that has ended: "job 7 failed with status 3; 998 completed, 2 failed: 7_4, 7_9". `label`
// may add to a task's name.
std::string last_line(const protocol::JobStatus& job,
                      const std::function<std::string(protocol::TaskIndex)>& label = {});

}  // namespace psched::commands
