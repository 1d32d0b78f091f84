#include "kernel_iface/ownership.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <vector>

#include "config/error.h"

namespace psched::kernel {
namespace {

namespace fs = std::filesystem;

// Others may add to a sticky directory on the way, such as /tmp: they cannot replace what is ours.
std::optional<std::string> objection(const fs::path& path, bool on_the_way) {
  struct stat found {};
  if (lstat(path.c_str(), &found) != 0) return std::nullopt;
  if (found.st_uid != 0 && found.st_uid != geteuid()) {
    return fmt::format("belongs to user {}", found.st_uid);
  }
  if (S_ISLNK(found.st_mode) || (on_the_way && (found.st_mode & S_ISVTX) != 0)) return std::nullopt;
  const bool group_counts = !on_the_way || found.st_gid != 0;
  if ((found.st_mode & S_IWOTH) == 0 && ((found.st_mode & S_IWGRP) == 0 || !group_counts)) {
    return std::nullopt;
  }
  return fmt::format("can be written by others (mode {:o})", found.st_mode & 07777);
}

}  // namespace

std::optional<std::string> foreign_writer(const std::string& path) {
  const auto why = objection(path, false);
  return why ? std::optional("it " + *why) : std::nullopt;
}

std::optional<std::string> foreign_writer_along(const std::string& path) {
  constexpr int kMostLinks = 40;
  std::vector<fs::path> ahead;  // The next component is last.
  const auto go_through = [&ahead](const fs::path& more) {
    const auto here = static_cast<std::ptrdiff_t>(ahead.size());
    for (const fs::path& name : more) {
      if (!name.empty() && name != ".") ahead.insert(ahead.begin() + here, name);
    }
  };
  go_through(path);
  fs::path reached;
  for (int links = 0; !ahead.empty() && links < kMostLinks;) {
    const fs::path next = reached / ahead.back();
    ahead.pop_back();
    if (const auto why = objection(next, !ahead.empty())) {
      return fmt::format("{} {}", next.string(), *why);
    }
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(next, not_a_link);
    if (not_a_link) {
      reached = next;
    } else {
      ++links;
      go_through(target);
    }
  }
  return std::nullopt;
}

}  // namespace psched::kernel
