#include "psched/daemon/storage/spare_directory.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "config/error.h"

namespace psched::daemon {
namespace {

constexpr std::string_view kSharedMemory = "/dev/shm/";

bool is_private_directory(const std::string& path) {
  struct stat found {};
  return lstat(path.c_str(), &found) == 0 && S_ISDIR(found.st_mode) && found.st_uid == geteuid() &&
         (found.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

SpareDirectory::SpareDirectory(const protocol::RunDirectory& directory)
    : prefix_(std::string(kSharedMemory) + directory.cgroup_name()) {
  for (const std::string& path : all()) {
    if (path != prefix_) path_ = path;
  }
}

std::string SpareDirectory::path() const {
  const std::scoped_lock lock(mutex_);
  if (is_private_directory(path_)) return path_;
  std::string made = prefix_ + ".XXXXXX";
  if (mkdtemp(made.data()) == nullptr || chmod(made.c_str(), 0711) != 0) {
    throw_errno("cannot make a directory in {}", kSharedMemory);
  }
  return path_ = made;
}

std::optional<std::string> SpareDirectory::existing() const {
  const std::scoped_lock lock(mutex_);
  return is_private_directory(path_) ? std::optional(path_) : std::nullopt;
}

std::vector<std::string> SpareDirectory::all() const {
  std::vector<std::string> paths;
  for (const std::string& name : kernel::list_directory(std::string(kSharedMemory))) {
    std::string path = std::string(kSharedMemory) + name;
    if (path.starts_with(prefix_) && is_private_directory(path)) paths.push_back(std::move(path));
  }
  return paths;
}

}  // namespace psched::daemon
