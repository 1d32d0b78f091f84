// What passes between the daemon and psched_criu, the program that makes and restores images.
// It reads its order from standard input, and sends news on kNewsDescriptor, a line each. After
// `ready` and `done` it waits for one byte there: without that, it leaves the application as it
// found it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gang/api/request.h"
#include "kernel_iface/process.h"
#include "psched/protocol/records.h"

namespace psched::protocol {

inline constexpr const char* kCheckpointProgram = "psched_criu";
inline constexpr int kNewsDescriptor = 3;

// The numbers, in the shepherd, of its two links to aprun.
struct ShepherdLinks {
  int orders = -1;
  int reports = -1;
  PSCHED_FIELDS(orders, reports)
};

// Stands for a file that psched has opened for a task's output, by its path without links.
using OutputId = std::uint64_t;
OutputId output_id(std::string_view path);

struct DumpOrder {
  kernel::ProcessId shepherd;
  ShepherdLinks links;
  std::string freezer;     // The apteam's group.
  bool suspended = false;  // So it stays frozen if the daemon dies.
  bool stops = false;
  // Its aprun waits, so the program stays on after a stop, to hold the descriptors they share.
  bool holds = false;
  Bytes room = 0;  // What is left of its owner's limit.
  PSCHED_FIELDS(shepherd, links, freezer, suspended, stops, holds, room)
};

struct RestoreOrder {
  std::vector<std::string> groups;  // Of the new apteam.
  bool bind = true;
  // With none, the program stays on in aprun's place, and has kNotesDescriptor.
  std::optional<kernel::ProcessId> holder;
  std::uint32_t index = 0;  // Of its task.
  ProcessLimits limits;
  // No other task has had these, so what they have gained since the image is cut off.
  std::vector<OutputId> own_outputs;
  bool quiet = false;  // aprun's -q.
  PSCHED_FIELDS(groups, bind, holder, index, limits, own_outputs, quiet)
};

struct CheckpointOrder {
  std::string criu;
  std::string run_directory;
  Apid apid{};
  UserId uid = 0;
  std::string folder;  // The application's, in the store.
  unsigned image = 0;
  gang::Places places;
  std::vector<int> pids;
  // With neither, it only finds out whether CRIU works.
  std::optional<DumpOrder> dump;
  std::optional<RestoreOrder> restore;
  PSCHED_FIELDS(criu, run_directory, apid, uid, folder, image, places, pids, dump, restore)
};

// `ready`: it wants the application frozen.
// `dumped`: the processes may run again, though their image is not on the disk yet.
PSCHED_ENUM(CheckpointStage, ready, working, dumped, done, failed);

struct CheckpointNews {
  CheckpointStage stage = CheckpointStage::working;
  Bytes bytes = 0;   // So far; or at the end of a dump, the size of the image.
  Bytes memory = 0;  // That is to be saved or restored.
  std::string text;  // Why it failed. From a check, CRIU's version.
  // At the end of a dump.
  std::string directory;  // Where the application was started.
  // At the end of a restore.
  kernel::ProcessId shepherd;
  std::vector<int> pids;
  // At the end of both: the process that stays on, if one does.
  std::optional<kernel::ProcessId> stays;
  PSCHED_FIELDS(stage, bytes, memory, text, directory, shepherd, pids, stays)
};

std::string encode_checkpoint_order(const CheckpointOrder& order);
CheckpointOrder decode_checkpoint_order(std::string_view text);
// With its newline.
std::string encode_news(const CheckpointNews& news);
CheckpointNews decode_news(std::string_view line);

// Where a restored application writes if its aprun's streams are gone, from its directory.
std::string output_after_restart(Apid apid);

}  // namespace psched::protocol
