#include "psched/launch/mpi/adapt_port.h"

#include <sys/socket.h>

#include "kernel_iface/self_process.h"

namespace psched::launch {

AdaptPort::AdaptPort(unsigned width, unsigned most, bool spawns, Callbacks callbacks)
    : spawns_(spawns),
      resizer_(width, most, spawns),
      sockets_(most),
      callbacks_(std::move(callbacks)) {}

void AdaptPort::wire(unsigned pe, unsigned at_work, Wiring& wiring) {
  auto [ours, theirs] = kernel::SocketPair::open(SOCK_SEQPACKET);
  sockets_.at(pe) = std::move(ours);
  wiring.sockets.emplace_back(PSCHED_ADAPT_SOCKET, std::move(theirs));
  wiring.variables.emplace_back(PSCHED_ADAPT_WIDTH, std::to_string(at_work));
  if (spawns_) wiring.variables.emplace_back(PSCHED_ADAPT_SPAWN, "1");
}

void AdaptPort::watch(Poller& poller) {
  for (unsigned pe = 0; pe < sockets_.size(); ++pe) {
    poller.watch(sockets_[pe].get(), [this, pe] { receive(pe); });
  }
}

void AdaptPort::receive(unsigned pe) {
  AdaptMessage message{};
  const ssize_t got = recv(sockets_[pe].get(), &message, sizeof message, MSG_DONTWAIT);
  if (got == sizeof message) {
    carry_out(resizer_.receive(message));
  } else if (got == 0 || (got < 0 && errno != EAGAIN)) {
    sockets_[pe].close();
  }
}

void AdaptPort::carry_out(const Resizer::Actions& actions) {
  if (actions.to_start.first < actions.to_start.end) callbacks_.start_pes(actions.to_start);
  for (unsigned pe = actions.recipients.first; pe < actions.recipients.end; ++pe) {
    send(sockets_[pe].get(), &actions.message, sizeof actions.message, MSG_DONTWAIT | MSG_NOSIGNAL);
  }
  if (actions.settled_at) callbacks_.settled(*actions.settled_at);
}

}  // namespace psched::launch
