// aprun's side of an application's life, from posting it to its exit status.
#pragma once

#include <functional>

#include "psched/launch/options/command_line.h"
#include "psched/protocol/messages.h"

namespace psched::launch {

// Returns aprun's exit status. Throws if the application was never started.
int launch(CommandLine line);

// A run of a detached job's task, which the daemon has posted and placed already.
struct PlacedTask {
  Apid apid{};
  int notes = -1;  // A descriptor that the application must not keep.
  // The first comes before any PE exists, and may throw. The second, before the daemon is told.
  std::function<void()> before_start;
  std::function<void(const protocol::Finished&)> on_finish;
};

int launch(CommandLine line, const PlacedTask& task);

}  // namespace psched::launch
