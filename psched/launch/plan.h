// All that is settled before aprun posts. The shepherd inherits it.
#pragma once

#include <sys/resource.h>

#include <csignal>
#include <string>
#include <vector>

#include "psched/launch/command_line.h"
#include "psched/protocol/messages.h"
#include "psched/protocol/run_directory.h"

namespace psched::launch {

struct Plan {
  CommandLine line;
  std::vector<std::string> executables;  // One for each segment.
  std::string run_directory;
  // Where Open MPI keeps its files. It is made only for a program that turns out to need it.
  std::string scratch;
  // aprun changes these for itself; the PEs get them as they were.
  sigset_t signal_mask{};
  bool ignores_sigchld = false;
  rlimit open_files{};

  // Throws Error for whatever can be seen to be wrong before posting.
  static Plan make(CommandLine line, const protocol::RunDirectory& directory);

  protocol::Post post() const;
  // For each PE, the number of its segment.
  std::vector<unsigned> appnums() const;
};

}  // namespace psched::launch
