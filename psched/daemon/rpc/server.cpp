#include "psched/daemon/rpc/server.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "kernel_iface/realtime.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {

Server::Server(EventLoop& loop, const protocol::RunDirectory& directory, const Settings& settings,
               DescriptorBudget& descriptors, RequestBounds bounds, Connection::Handler handler)
    : path_(directory.socket()),
      settings_(settings),
      descriptors_(descriptors),
      context_{loop, codec_, bounds, std::move(handler)},
      listener_(directory.listen()),
      watch_(loop, listener_.get()),
      retry_(loop) {
  fcntl(listener_.get(), F_SETFL, O_NONBLOCK);
  codec_.post(kernel::run_ordinarily);
  watch_.when_readable([this] { accept_waiting(); });
}

Server::~Server() {
  unlink(path_.c_str());
  codec_.finish();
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

  try {
    admit(socket);
  } catch (const std::exception& error) {
    const std::string line =
        protocol::encode_reply(protocol::Failure{protocol::Cause::busy, error.what()});
    send(socket.get(), line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  }
}

// Takes the socket, unless it throws.
void Server::admit(kernel::Descriptor& socket) {
  Peer peer = Peer::of(socket.get());
  UserQuota& quota = quota_[peer.uid];
  if (peer.uid != 0 && peer.uid != geteuid() &&
      quota.connections >= settings_.connections_per_user) {
    throw Error(
        "you have {} connections open, the most that /Global/ConnectionsPerUser allows; "
        "wait for some of your applications to end",
        quota.connections);
  }
  DescriptorBudget::Lease lease = descriptors_.for_connection(peer.uid);
  const auto client = std::make_shared<Connection>(context_, std::move(socket), std::move(lease),
                                                   std::move(peer), quota);
  const auto listed = clients_.insert(client).first;
  client->start([this, listed] { clients_.erase(listed); });
}

}  // namespace psched::daemon
