// Keeps a second daemon out of a run directory. A lock file alone is lost when the directory is
// deleted, so the daemon also binds an abstract socket, which lasts as long as it does.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "psched/daemon/recovery/file_lock.h"
#include "psched/protocol/run_directory.h"

namespace psched::daemon {

class DirectoryLock {
 public:
  // Makes the directory, and waits for a daemon that is on its way out. Throws if another stays.
  DirectoryLock(protocol::RunDirectory directory, bool personal);

  // Polls readable when another daemon has tried to start here, as aprun's does if our socket has
  // gone. It is -1 if another user had taken the name.
  int rivals() const { return name_.get(); }
  void dismiss_rival() const;

  // Notes which of the daemon's files there are, for lost_file() to miss.
  void note_files();
  std::optional<std::string> lost_file() const;
  // Makes the directory again, and locks it.
  void renew();

 private:
  bool try_name();
  bool try_lock();

  protocol::RunDirectory directory_;
  bool personal_;
  kernel::Descriptor name_;
  std::optional<FileLock> lock_;
  kernel::Descriptor in_use_;
  std::vector<std::string> files_;
};

}  // namespace psched::daemon
