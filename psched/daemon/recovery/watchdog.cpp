#include "psched/daemon/recovery/watchdog.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "config/error.h"
#include "psched/daemon/recovery/guardian.h"
#include "psched/daemon/runtime/log.h"
#include "psched/daemon/runtime/spawn.h"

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

  // Through /proc, it is this release even after an upgrade has replaced the file.
  guardian_ = spawn({.program = "/proc/self/exe",
                     .arguments = {kGuardianName, directory_, std::to_string(timeout_seconds_)},
                     .descriptors = {far_end.get(), STDERR_FILENO, STDERR_FILENO},
                     .keeps_signals = true});

  far_end.close();
  if (!await_guardian()) {
    throw Error("the guardian did not start; end any stopped {} process of {}", kGuardianName,
                directory_);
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
