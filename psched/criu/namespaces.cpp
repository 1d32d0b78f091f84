#include "psched/criu/namespaces.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <set>

#include "config/error.h"
#include "config/text.h"

namespace psched::criu {
namespace {

std::string path_of(const kernel::Descriptor& file) {
  return fmt::format("/proc/self/fd/{}", file.get());
}

bool are_same_file(const std::string& one, const std::string& other) {
  struct stat first {};
  struct stat second {};
  return stat(one.c_str(), &first) == 0 && stat(other.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool belongs_to_root(const kernel::Descriptor& space) {
  const kernel::Descriptor owner(ioctl(space.get(), NS_GET_USERNS));
  return are_same_file(path_of(owner), "/proc/self/ns/user");
}

// Each as its mount point, and its device with the folder there. Two kinds are left out: a pid
// namespace's own /proc, and what systemd mounts deep in /run for each service.
std::set<std::pair<std::string, std::string>> mounts_in(const kernel::Descriptor& proc) {
  const kernel::Descriptor table(openat(proc.get(), "self/mountinfo", O_RDONLY | O_CLOEXEC));
  const std::string text = kernel::read_all(table.get()).value();
  std::set<std::pair<std::string, std::string>> mounts;
  for (const std::string_view line : split(trim(text), '\n')) {
    const std::vector<std::string_view> fields = split_blanks(line);
    const std::string_view point = fields.at(4);
    const bool is_proc =
        point == "/proc" && fields[3] == "/" && line.find(" - proc ") != std::string_view::npos;
    if (!is_proc && !point.starts_with("/run/systemd/") && !point.starts_with("/run/credentials"))
      mounts.emplace(point, fmt::format("{} {}", fields[2], fields[3]));
  }
  return mounts;
}

}  // namespace

Namespaces::Namespaces(const std::string& process)
    : mounts_(kernel::Descriptor::open(fmt::format("/proc/{}/ns/mnt", process), O_RDONLY)),
      pids_(kernel::Descriptor::open(fmt::format("/proc/{}/ns/pid", process), O_RDONLY)) {}

// A setuid container runtime makes namespaces that are root's, with mounts of the user's choice.
Namespaces Namespaces::of(kernel::ProcessId shepherd) {
  Namespaces theirs(std::to_string(shepherd.pid));
  if (!kernel::Process::open(shepherd)) throw Error("it has ended");
  if (!belongs_to_root(theirs.mounts_) || !belongs_to_root(theirs.pids_))
    throw Error("it is in a container");

  const Namespaces home = ours();
  const auto proc = kernel::Descriptor::open("/proc", O_PATH);
  theirs.enter_mounts();
  const auto seen_there = mounts_in(proc);
  home.enter_mounts();
  const auto seen_here = mounts_in(proc);
  for (const auto& mount : seen_there) {
    if (!seen_here.contains(mount))
      throw Error("it has a {} of its own, as in a container", printable(mount.first));
  }
  return theirs;
}

void Namespaces::enter_mounts() const {
  if (setns(mounts_.get(), CLONE_NEWNS) != 0) throw_errno("cannot enter its mount namespace");
}

void Namespaces::enter_pids() const {
  if (setns(pids_.get(), CLONE_NEWPID) != 0) throw_errno("cannot enter its pid namespace");
}

void Namespaces::check_member(const kernel::ProcessStat& process) const {
  const auto require = [&](const std::string& entry, const std::string& wanted) {
    if (are_same_file(fmt::format("/proc/{}/{}", process.id.pid, entry), wanted)) return;
    throw Error("process {} ({}) is in a container, or has a namespace of its own", process.id.pid,
                printable(process.name));
  };
  require("ns/mnt", path_of(mounts_));
  require("ns/pid", path_of(pids_));
  for (const std::string entry : {"root", "ns/user", "ns/net", "ns/ipc", "ns/uts"})
    require(entry, "/proc/self/" + entry);
}

}  // namespace psched::criu
