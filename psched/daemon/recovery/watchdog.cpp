#include "psched/daemon/recovery/watchdog.h"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "config/error.h"
#include "psched/daemon/recovery/guardian.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {

// It is one datagram. libsystemd would bring four more libraries into a root daemon for that.
void notify_systemd(std::string_view state) {
  const char* variable = std::getenv("NOTIFY_SOCKET");
  const std::string_view name = variable != nullptr ? variable : "";
  sockaddr_un address{.sun_family = AF_UNIX};
  if (name.empty() || name.size() >= sizeof address.sun_path) return;
  name.copy(&address.sun_path[0], name.size());
  if (name[0] == '@') address.sun_path[0] = '\0';
  const kernel::Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sendto(socket.get(), state.data(), state.size(), MSG_DONTWAIT | MSG_NOSIGNAL,
         reinterpret_cast<const sockaddr*>(&address),
         static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size()));
}

Watchdog::Watchdog(const protocol::RunDirectory& directory, const Settings& settings)
    : directory_(directory.path()), timeout_seconds_(settings.watchdog_seconds) {
  start_guardian();
}

Watchdog::~Watchdog() {
  if (shutdown(link_.get(), SHUT_WR) == 0) await_guardian();
}

Duration Watchdog::period() const {
  Duration timeout = std::chrono::seconds(timeout_seconds_);
  if (const char* systemd = std::getenv("WATCHDOG_USEC")) {
    const Duration asked(std::strtoll(systemd, nullptr, 10));
    if (asked > Duration()) timeout = std::min(timeout, asked);
  }
  return std::min<Duration>(timeout / 4, std::chrono::seconds(2));
}

void Watchdog::beat() {
  notify_systemd("WATCHDOG=1");
  send(link_.get(), ".", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void Watchdog::replace_guardian() {
  link_.close();
  if (guardian_ > 0 && kill(guardian_, SIGKILL) == 0) waitpid(guardian_, nullptr, 0);
  guardian_ = 0;
  try {
    start_guardian();
  } catch (const std::exception&) {
    link_.close();
    throw;
  }
  beat();
}

void Watchdog::start_guardian() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw_errno("cannot start the guardian");
  }
  link_ = kernel::Descriptor(ends[0]);
  kernel::Descriptor far_end(ends[1]);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, far_end.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  // In a session of its own, so that killing the daemon's process group spares it.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  std::string name = kGuardianName;
  std::string timeout = std::to_string(timeout_seconds_);
  const std::array<char*, 4> arguments{name.data(), directory_.data(), timeout.data(), nullptr};
  // Through /proc, it is this release even after an upgrade has replaced the file.
  const int failure =
      posix_spawn(&guardian_, "/proc/self/exe", &files, &attributes, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (failure != 0)
    throw std::system_error(failure, std::generic_category(), "cannot start the guardian");

  far_end.close();
  if (!await_guardian()) {
    throw Error("the guardian did not start; end any stopped {} process of {}", name, directory_);
  }
}

// Waits for a byte from it, or for it to hang up.
bool Watchdog::await_guardian() const {
  constexpr int kTimeoutMs = 30'000;
  pollfd watched{.fd = link_.get(), .events = POLLIN};
  char byte = 0;
  return TEMP_FAILURE_RETRY(poll(&watched, 1, kTimeoutMs)) > 0 && read(link_.get(), &byte, 1) == 1;
}

}  // namespace psched::daemon
