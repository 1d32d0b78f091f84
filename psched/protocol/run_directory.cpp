#include "psched/protocol/run_directory.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "config/error.h"
#include "config/hash.h"
#include "config/spelling.h"
#include "kernel_iface/ownership.h"
#include "kernel_iface/process.h"

namespace psched::protocol {
namespace {

constexpr const char* kSystemDirectory = "/run/psched";
constexpr const char* kSystemConfiguration = "/etc/psched.conf";
constexpr const char* kSystemDatabase = "/var/lib/psched/psched.db";

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string absolute(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  if (path.starts_with('/')) return path;
  std::array<char, PATH_MAX> here{};
  if (getcwd(here.data(), here.size()) == nullptr) throw_errno("cannot find {}", path);
  return fmt::format("{}/{}", here.data(), path);
}

// Not under $XDG_RUNTIME_DIR or $TMPDIR: those differ between a login and a cron job, and one
// user's two daemons would then slice the same CPUs blind to each other.
std::string personal_prefix() { return fmt::format("/tmp/psched-{}-", geteuid()); }

std::string personal_directory() {
  const std::string confinement =
      fmt::format("{} {} {} {}", kernel::host_name(), format_ids(kernel::affinity(0)),
                  variable("PBS_JOBID"), variable("SLURM_JOB_ID"));
  return fmt::format("{}{:08x}", personal_prefix(), stable_hash(confinement) >> 32U);
}

// A socket's path may be only 107 bytes long, so it is reached through its opened directory.
kernel::Descriptor open_socket(const std::string& directory,
                               int (*attach)(int, const sockaddr*, socklen_t)) {
  const kernel::Descriptor folder(open(directory.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!folder) return {};
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(&address.sun_path[0], "/proc/self/fd/{}/socket", folder.get());
  kernel::Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  if (socket && TEMP_FAILURE_RETRY(attach(socket.get(), generic, sizeof address)) != 0) {
    socket.close();
  }
  return socket;
}

}  // namespace

RunDirectory RunDirectory::find() {
  if (const std::string named = variable("PSCHED_DIR"); !named.empty()) {
    return RunDirectory(absolute(named));
  }
  if (exists(kSystemDirectory)) return system();
  RunDirectory personal(personal_directory());
  // Anyone could have made that name in /tmp, to pose as our daemon.
  if (struct stat found{};
      lstat(personal.path().c_str(), &found) == 0 && found.st_uid != geteuid()) {
    throw Error("{} belongs to another user; set PSCHED_DIR to a directory of your own",
                personal.path());
  }
  return personal;
}

RunDirectory RunDirectory::system() { return RunDirectory(kSystemDirectory); }

bool RunDirectory::is_system() const { return path_ == kSystemDirectory; }

void RunDirectory::check_trusted() const {
  if (geteuid() != 0) return;
  const std::string state = database().substr(0, database().rfind('/'));
  for (const std::string& directory : {path_, state}) {
    if (const auto why = kernel::foreign_writer_along(directory)) {
      throw Error("a root daemon cannot use {}, since {}; {}", directory, *why,
                  is_system() ? "check what is in it, and make it root's alone"
                              : "set PSCHED_DIR to a directory that only root can change");
    }
  }
  // Left from a time when the directory was open to others.
  for (const std::string& file :
       {configuration(), apteams(), daemon_lock(), guardian_lock(), start_lock(), managed_mark(),
        log(), queue_link(), database(), database() + "-wal", database() + "-shm",
        database() + "-journal", database() + ".last-apid"}) {
    if (const auto why = kernel::foreign_writer(file)) {
      throw Error("a root daemon cannot trust {}, since {}; remove it, or make it root's alone",
                  file, *why);
    }
  }
}

void RunDirectory::claim() const {
  check_trusted();
  const mode_t mode = path_.starts_with(personal_prefix()) ? 0700 : 0755;
  if (mkdir(path_.c_str(), mode) == 0) {
    chmod(path_.c_str(), mode);
  } else if (errno != EEXIST) {
    throw_errno("cannot make the run directory {}; set PSCHED_DIR to another", path_);
  }
  struct stat found {};
  if (stat(path_.c_str(), &found) != 0) throw_errno("cannot use the run directory {}", path_);
  if (!S_ISDIR(found.st_mode) || found.st_uid != geteuid()) {
    throw Error("{} is not a directory of yours; set PSCHED_DIR to one that is", path_);
  }
  check_trusted();  // Somebody may have made it since.
  // A user's umask often leaves the group able to put links in place of the daemon's files.
  if ((found.st_mode & (S_IWGRP | S_IWOTH)) != 0 &&
      chmod(path_.c_str(), found.st_mode & 0755) != 0) {
    throw_errno("cannot keep others from writing to {}", path_);
  }
}

bool RunDirectory::may_have_personal_daemon() const {
  struct stat found {};
  if (is_system() || exists(managed_mark())) return false;
  return stat(path_.c_str(), &found) != 0 || found.st_uid == geteuid();
}

kernel::Descriptor RunDirectory::listen() const {
  unlink(socket().c_str());
  kernel::Descriptor listener = open_socket(path_, bind);
  // Anyone may ask; the daemon decides by who they are.
  if (!listener || chmod(socket().c_str(), 0666) != 0 || ::listen(listener.get(), SOMAXCONN) != 0) {
    throw_errno("cannot listen on {}", socket());
  }
  return listener;
}

kernel::Descriptor RunDirectory::connect() const { return open_socket(path_, ::connect); }

std::string RunDirectory::configuration() const {
  return is_system() ? kSystemConfiguration : path_ + "/psched.conf";
}

std::string RunDirectory::database() const {
  return is_system() ? kSystemDatabase : path_ + "/psched.db";
}

std::string RunDirectory::cgroup_name() const {
  return fmt::format("psched.{:012x}", stable_hash(path_) >> 16U);
}

}  // namespace psched::protocol
