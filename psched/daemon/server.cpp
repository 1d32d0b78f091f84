#include "psched/daemon/server.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "psched/daemon/log.h"

namespace psched::daemon {

std::size_t raise_descriptor_limit() {
  constexpr rlim_t kKernelDefaultMost = 1 << 20;
  rlimit limit{kKernelDefaultMost, kKernelDefaultMost};
  if (setrlimit(RLIMIT_NOFILE, &limit) != 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
  return limit.rlim_cur;
}

// A posted application takes two descriptors and a launched one five; few are launched.
Server::Server(Loop& loop, const protocol::RunDirectory& directory, const Settings& settings,
               Client::Handler handler)
    : loop_(loop),
      path_(directory.socket()),
      settings_(settings),
      handler_(std::move(handler)),
      most_clients_(raise_descriptor_limit() / 3),
      listener_(directory.listen()),
      watch_(loop, listener_.get()),
      retry_(loop) {
  fcntl(listener_.get(), F_SETFL, O_NONBLOCK);
  watch_.when_readable([this] { accept_waiting(); });
}

Server::~Server() {
  unlink(path_.c_str());
  while (!clients_.empty()) (*clients_.begin())->close();
}

void Server::accept_waiting() {
  kernel::Descriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!socket && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
    log::warning("cannot accept a connection: {}", std::generic_category().message(errno));
    return retry_.after(std::chrono::seconds(1), [this] { accept_waiting(); });
  }
  watch_.when_readable([this] { accept_waiting(); });
  if (!socket) return;

  Peer peer = Peer::of(socket.get());
  try {
    check_room(peer);
  } catch (const Error& error) {
    const std::string line =
        protocol::encode_reply(protocol::Failure{protocol::Cause::busy, error.what()});
    send(socket.get(), line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    return;
  }
  Holdings& holdings = holdings_[peer.uid];
  const auto client = std::make_shared<Client>(loop_, std::move(socket), std::move(peer), holdings);
  const auto listed = clients_.insert(client).first;
  client->start(handler_, [this, listed] { clients_.erase(listed); });
}

// The daemon's owner is never locked out, and no one user can take all the room from the others.
void Server::check_room(const Peer& peer) {
  if (peer.uid == 0 || peer.uid == geteuid()) return;
  const auto open = static_cast<std::size_t>(holdings_[peer.uid].connections);
  if (open >= static_cast<std::size_t>(settings_.connections_per_user)) {
    throw Error(
        "you have {} connections open, the most that /Global/ConnectionsPerUser allows; "
        "wait for some of your applications to end",
        open);
  }
  if (clients_.size() + open / 8 >= most_clients_) {
    throw Error(
        "the daemon is short of descriptors, with {} connections open; try again later, "
        "or have its limit on open files raised",
        clients_.size());
  }
}

}  // namespace psched::daemon
