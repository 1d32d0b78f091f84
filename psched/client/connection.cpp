#include "psched/client/connection.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "config/spelling.h"
#include "config/version.h"
#include "kernel_iface/clock.h"
#include "psched/client/personal_daemon.h"

namespace psched::client {
namespace {

[[noreturn]] void report_down(const protocol::RunDirectory& directory) {
  if (errno != ENOENT && errno != ECONNREFUSED) throw_errno("cannot reach {}", directory.socket());
  if (directory.is_system()) {
    throw DaemonDown(
        "the system's psched daemon is down; an administrator starts it with "
        "systemctl start psched");
  }
  if (directory.may_have_personal_daemon()) {
    throw DaemonDown("no psched daemon is running in {}; aprun starts one, or run psched",
                     directory.path());
  }
  throw DaemonDown(
      "the psched daemon of {0} is down; its owner starts it with PSCHED_DIR={0} psched",
      directory.path());
}

// An upgrade needs these two: the old daemon is shut down, and the old apruns come back.
bool crosses_releases(const protocol::ToDaemon& request) {
  const auto* command = std::get_if<protocol::Command>(&request);
  return command != nullptr ? command->order == protocol::Order::shutdown
                            : std::holds_alternative<protocol::Reattach>(request);
}

}  // namespace

Connection Connection::open(const protocol::RunDirectory& directory) {
  kernel::Descriptor socket = directory.connect();
  if (!socket) report_down(directory);
  return Connection(std::move(socket));
}

Connection Connection::open_or_start(const protocol::RunDirectory& directory) {
  if (kernel::Descriptor socket = directory.connect()) return Connection(std::move(socket));
  if (directory.may_have_personal_daemon()) {
    directory.claim();
    const auto lock = kernel::Descriptor::open(directory.start_lock(), O_RDWR | O_CREAT);
    TEMP_FAILURE_RETRY(flock(lock.get(), LOCK_EX));
    // Whoever held the lock before us may have started one.
    if (kernel::Descriptor socket = directory.connect()) return Connection(std::move(socket));
    try {
      start_personal_daemon(directory);
    } catch (const Error&) {
      // One that somebody started by hand at the same moment serves as well.
      if (!directory.connect()) throw;
    }
  }
  return open(directory);
}

std::optional<kernel::Process> Connection::peer() const {
  ucred daemon{};
  socklen_t size = sizeof daemon;
  if (getsockopt(fd(), SOL_SOCKET, SO_PEERCRED, &daemon, &size) != 0) return std::nullopt;
  return kernel::Process::open(daemon.pid);
}

void Connection::send(const protocol::ToDaemon& message) {
  std::string line = protocol::encode_request(message);
  if (greeting_ == Greeting::due) {
    greeting_ = crosses_releases(message) ? Greeting::over : Greeting::sent;
    if (greeting_ == Greeting::sent)
      line.insert(0, protocol::encode_request(protocol::Hello{std::string(version())}));
  }
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = ::send(fd(), rest.data(), rest.size(), MSG_NOSIGNAL);
    // The daemon may have said why it hung up; receive() finds that, and then the end.
    if (sent < 0 && errno != EINTR) return;
    if (sent > 0) rest.remove_prefix(sent);
  }
}

std::optional<protocol::FromDaemon> Connection::try_receive() {
  while (const auto line = next_line()) {
    auto message = protocol::decode_if_known(*line);
    if (message && !answers_greeting(*message)) return message;
  }
  return std::nullopt;
}

bool Connection::answers_greeting(const protocol::FromDaemon& message) {
  if (greeting_ != Greeting::sent) return false;
  greeting_ = Greeting::over;
  // A daemon that is `busy` has turned the whole connection away, unread.
  const auto* failure = std::get_if<protocol::Failure>(&message);
  if (failure != nullptr && failure->cause == protocol::Cause::refused)
    throw Error("{}", describe_other_release("the daemon"));
  return std::holds_alternative<protocol::Done>(message);
}

std::optional<std::string> Connection::next_line() {
  std::size_t end = unread_.find('\n');
  while (end == std::string::npos) {
    std::array<char, 65536> block;
    const ssize_t got = TEMP_FAILURE_RETRY(recv(fd(), block.data(), block.size(), MSG_DONTWAIT));
    if (got < 0 && errno == EAGAIN) return std::nullopt;
    if (got <= 0) throw DaemonDown("the psched daemon hung up; try again once it is back");
    unread_.append(block.data(), got);
    end = unread_.find('\n', unread_.size() - got);
  }
  std::string line = unread_.substr(0, end);
  unread_.erase(0, end + 1);
  return line;
}

protocol::FromDaemon Connection::receive(std::optional<Duration> timeout) {
  const Time asked = kernel::now();
  while (true) {
    if (auto message = try_receive()) return std::move(*message);
    int limit_ms = -1;
    if (timeout) {
      const Duration left = asked + *timeout - kernel::now();
      if (left <= Duration::zero()) {
        throw Error("the psched daemon has not answered in {}", format_duration(*timeout));
      }
      limit_ms = static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count());
    }
    pollfd watched{.fd = fd(), .events = POLLIN};
    poll(&watched, 1, limit_ms);
  }
}

}  // namespace psched::client
