// Waits for the reply to a request that takes long, and shows how it goes.
#pragma once

#include <unistd.h>

#include "psched/cli/program.h"
#include "psched/client/connection.h"

namespace psched::commands {

// On standard error: on a terminal as one line that is rewritten, and elsewhere a line each second.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { clear(); }

  bool on_terminal() const { return on_terminal_; }
  void show(const std::string& text);
  void clear();

 private:
  const bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  bool to_clear_ = false;
  Time next_line_{};
};

// Results go to standard output, and progress to a ProgressLine. Of a Failure with a line for each
// of several applications, all but the last are printed here.
protocol::FromDaemon receive_with_progress(client::Connection& daemon, const cli::Program& program);

}  // namespace psched::commands
