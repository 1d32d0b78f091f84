// All that is settled before aprun posts. The shepherd inherits it.
#pragma once

#include <sys/resource.h>

#include <csignal>
#include <functional>
#include <string>
#include <vector>

#include "psched/launch/options/command_line.h"
#include "psched/protocol/records.h"

namespace psched::launch {

struct Plan {
  CommandLine line;
  std::vector<std::string> executables;  // One for each segment.
  std::string run_directory;
  std::vector<int> inputs;  // By PE. With none, PE 0 reads aprun's.
  // Where Open MPI keeps its files. It is made only for a program that turns out to need it.
  std::string scratch;
  // aprun changes these for itself; the PEs get them as they were.
  sigset_t signal_mask{};
  bool ignores_sigchld = false;
  rlimit open_files{};
  // For a slot: the PE runs this, which starts the programs.
  using Worker = std::function<void(const Plan&, const protocol::ProcessLimits&)>;
  Worker worker;

  // Such a PE may be a driver that runs any number of MPI programs, each as a world of one.
  bool is_lone() const { return line.request.pes() == 1 && line.request.least_pes == 0; }

  // For each PE, the number of its segment.
  std::vector<unsigned> appnums() const {
    std::vector<unsigned> numbers;
    for (unsigned at = 0; at < line.segments.size(); ++at) {
      numbers.insert(numbers.end(), line.segments[at].part.pes, at);
    }
    return numbers;
  }
};

}  // namespace psched::launch
