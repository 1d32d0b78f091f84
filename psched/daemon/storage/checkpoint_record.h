// What an application's record says of checkpoints.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "psched/protocol/checkpoint.h"

namespace psched::daemon {

// When an application that has only its image left is posted again.
PSCHED_ENUM(RestartWhen, at_once, on_request, at_next_start);

struct Image {
  unsigned number = 0;  // Each of an application's is higher than the last.
  WallTime taken;
  Bytes size = 0;
  Bytes memory = 0;       // That it takes to run.
  std::string directory;  // Where the application was started.
  PSCHED_FIELDS(number, taken, size, memory, directory)
};

struct CheckpointRecord {
  std::optional<protocol::ShepherdLinks> links;  // None if its launcher has not named them.
  // The files that psched has opened for its output, and whether another task has had each too.
  std::map<protocol::OutputId, bool> outputs;
  bool quiet = false;  // aprun's -q.
  std::optional<Duration> every;
  std::optional<Image> image;  // The last whole one.

  // Set from when its processes are to be killed until they have been restored.
  std::optional<RestartWhen> stored;
  std::optional<kernel::ProcessId> holder;  // Of the streams that it shares with its aprun.
  std::string mark;                         // See protocol::Checkpoint.
  std::string failure;                      // Of the last restart.

  bool restored = false;
  Duration earlier_cpu_time{};  // In the apteams before the present one.
  PSCHED_FIELDS(links, outputs, quiet, every, image, stored, holder, mark, failure, restored,
                earlier_cpu_time)
};

}  // namespace psched::daemon
