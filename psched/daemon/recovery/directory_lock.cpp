#include "psched/daemon/recovery/directory_lock.h"

#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <thread>

#include "config/error.h"
#include "kernel_iface/clock.h"

namespace psched::daemon {
namespace {

bool is_missing(const std::string& path) { return access(path.c_str(), F_OK) != 0; }

// The same path is another directory in another mount namespace.
sockaddr_un abstract_name(const protocol::RunDirectory& directory) {
  struct stat mounts {};
  stat("/proc/self/ns/mnt", &mounts);
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(&address.sun_path[1], "{}.{}.{}", directory.cgroup_name(), geteuid(),
                 mounts.st_ino);
  return address;
}

}  // namespace

DirectoryLock::DirectoryLock(protocol::RunDirectory directory, bool personal)
    : directory_(std::move(directory)), personal_(personal) {
  const Time deadline = kernel::now() + std::chrono::seconds(30);
  while (!try_name() || !try_lock()) {
    if (directory_.connect() || kernel::now() > deadline) {
      throw Error(
          "a daemon is already running in {}; stop it with psmgr -c shutdown, or set "
          "PSCHED_DIR to another directory",
          directory_.path());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

// False if another daemon of this user's has it.
bool DirectoryLock::try_name() {
  if (name_) return true;
  const sockaddr_un name = abstract_name(directory_);
  const auto* address = reinterpret_cast<const sockaddr*>(&name);
  kernel::Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (bind(socket.get(), address, sizeof name) == 0 && listen(socket.get(), SOMAXCONN) == 0) {
    name_ = std::move(socket);
    return true;
  }
  // Anyone can bind such a name, and must not be able to keep us from starting that way.
  ucred holder{};
  socklen_t size = sizeof holder;
  return connect(socket.get(), address, sizeof name) != 0 ||
         getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &holder, &size) != 0 ||
         holder.uid != geteuid();
}

bool DirectoryLock::try_lock() {
  directory_.claim();
  if (!lock_.emplace(directory_.daemon_lock()).try_lock()) return false;
  if (!personal_) kernel::Descriptor::open(directory_.managed_mark(), O_WRONLY | O_CREAT, 0644);
  // systemd-tmpfiles does not age a directory that is locked.
  in_use_ = kernel::Descriptor::open(directory_.path(), O_RDONLY | O_DIRECTORY);
  flock(in_use_.get(), LOCK_SH | LOCK_NB);
  return true;
}

void DirectoryLock::dismiss_rival() const {
  const kernel::Descriptor rival(accept4(name_.get(), nullptr, nullptr, SOCK_CLOEXEC));
}

void DirectoryLock::note_files() {
  files_ = {directory_.socket(),  directory_.daemon_lock(),  directory_.guardian_lock(),
            directory_.apteams(), directory_.managed_mark(), directory_.database(),
            directory_.status(),  directory_.capacity()};
  std::erase_if(files_, is_missing);
}

std::optional<std::string> DirectoryLock::lost_file() const {
  const auto lost = std::ranges::find_if(files_, is_missing);
  return lost == files_.end() ? std::nullopt : std::optional(*lost);
}

void DirectoryLock::renew() {
  if (!try_lock()) throw Error("another daemon has started in {}", directory_.path());
}

}  // namespace psched::daemon
