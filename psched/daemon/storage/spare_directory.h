// A directory in shared memory, for what must outlast a run directory that is full or deleted.
// Anyone may make a name in /dev/shm, so ours has a random part, and its owner is checked at each
// use. Any thread may call.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "psched/protocol/run_directory.h"

namespace psched::daemon {

class SpareDirectory {
 public:
  explicit SpareDirectory(const protocol::RunDirectory& directory);

  // Makes it if need be, and throws if it cannot. Others can open only the files that allow it.
  std::string path() const;
  // None until it has been made.
  std::optional<std::string> existing() const;
  // Those of this run directory's daemons, past and present.
  std::vector<std::string> all() const;

 private:
  std::string prefix_;
  mutable std::mutex mutex_;
  mutable std::string path_;
};

}  // namespace psched::daemon
