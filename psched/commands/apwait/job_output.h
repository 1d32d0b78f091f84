// Reads a job's output while it is being written.
#pragma once

#include <sys/types.h>

#include <functional>

#include "psched/commands/common/job_names.h"
#include "psched/protocol/job_spec.h"

namespace psched::commands {

class JobOutput {
 public:
  // `stream` is "output" or "error". Throws Error if the tasks have several such files, or if the
  // daemon has not told us of them.
  JobOutput(const FoundJob& found, const std::string& stream);

  // Hands on what is new. A file that is older than the job is an earlier job's, and is passed over
  // unless `has_run`: a file server's clock may be behind.
  void copy(const std::function<void(std::string_view)>& write, bool has_run = false);

 private:
  std::string path_of(const protocol::PatternValues& values) const;
  void copy_file(const std::function<void(std::string_view)>& write, bool has_run);

  std::string directory_;
  std::string pattern_;  // Empty if the stream has no file of its own.
  protocol::PatternValues values_;
  WallTime submitted_;
  ino_t inode_ = 0;
  off_t copied_ = 0;
};

}  // namespace psched::commands
