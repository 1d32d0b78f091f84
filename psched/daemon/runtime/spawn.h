// Starts a process that may outlive the daemon.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace psched::daemon {

struct Child {
  std::string program;
  std::vector<std::string> arguments;                   // With argv[0].
  std::optional<std::vector<std::string>> environment;  // None for ours.
  std::vector<int> descriptors;                         // It gets these as 0, 1, …, and no other.
  bool keeps_signals = false;                           // Which are blocked, and which ignored.
};

// In a session of its own, so that killing the daemon's process group spares it.
pid_t spawn(Child child);

}  // namespace psched::daemon
