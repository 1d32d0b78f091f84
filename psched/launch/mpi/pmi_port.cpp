#include "psched/launch/mpi/pmi_port.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "kernel_iface/self_process.h"

namespace psched::launch {

PmiPort::PmiPort(const std::string& name, const std::vector<unsigned>& appnums,
                 MpiEventHandler on_event)
    : server_(name, appnums), sockets_(appnums.size()), on_event_(std::move(on_event)) {}

void PmiPort::wire(unsigned rank, Wiring& wiring) {
  auto [ours, theirs] = kernel::SocketPair::open(SOCK_STREAM);
  sockets_.at(rank) = std::move(ours);
  wiring.sockets.emplace_back("PMI_FD", std::move(theirs));
  wiring.variables.emplace_back("PMI_RANK", std::to_string(rank));
  wiring.variables.emplace_back("PMI_SIZE", std::to_string(sockets_.size()));
}

void PmiPort::watch(Poller& poller) {
  for (unsigned rank = 0; rank < sockets_.size(); ++rank) {
    poller.watch(sockets_[rank].get(), [this, rank] { drain(rank); });
  }
}

void PmiPort::drain(unsigned rank) {
  if (rank >= sockets_.size() || !sockets_[rank]) return;
  // A rank awaits the answer to each request, so neither direction ever holds more than a line.
  std::array<char, 4096> block{};
  const ssize_t got = recv(sockets_[rank].get(), block.data(), block.size(), MSG_DONTWAIT);
  if (got < 0 && errno == EAGAIN) return;
  if (got <= 0) return sockets_[rank].close();

  const PmiServer::Actions actions = server_.receive(rank, std::string_view(block.data(), got));
  for (const MpiEvent& event : actions.events) on_event_(event);
  for (const auto& [to, line] : actions.replies) {
    send(sockets_[to].get(), line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  }
}

}  // namespace psched::launch
