// A folder for CRIU that goes with this object.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "config/error.h"

namespace psched::criu {

// In memory, since deleted files that the application shares memory through are rebuilt in it.
class ScratchFolder {
 public:
  ScratchFolder() {
    if (mkdtemp(path_.data()) == nullptr) throw_errno("cannot make {}", path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_ = "/dev/shm/psched-restore.XXXXXX";
};

}  // namespace psched::criu
