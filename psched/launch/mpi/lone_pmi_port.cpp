#include "psched/launch/mpi/lone_pmi_port.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <utility>

namespace psched::launch {

LonePmiPort::LonePmiPort(std::string name, MpiEventHandler on_event)
    : name_(std::move(name)), on_event_(std::move(on_event)) {}

void LonePmiPort::wire(Wiring& wiring) const {
  if (!port_.socket) return;
  wiring.variables.emplace_back("PMI_PORT", fmt::format("127.0.0.1:{}", port_.port));
  wiring.variables.emplace_back("PMI_ID", "0");
}

void LonePmiPort::watch(Poller& poller) {
  worlds_.remove_if([](const World& world) { return !world.socket; });
  poller.watch(port_.socket.get(), [this] { accept_world(); });
  for (World& world : worlds_) poller.watch(world.socket.get(), [this, &world] { serve(world); });
}

void LonePmiPort::accept_world() {
  kernel::Descriptor client(accept4(port_.socket.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!client || kernel::loopback_peer(client.get()) != geteuid()) return;
  worlds_.push_back({std::move(client), PmiServer(fmt::format("{}-{}", name_, accepted_++), {0})});
}

void LonePmiPort::serve(World& world) {
  std::array<char, 4096> block{};
  const ssize_t got = recv(world.socket.get(), block.data(), block.size(), MSG_DONTWAIT);
  if (got < 0 && errno == EAGAIN) return;
  if (got <= 0) return world.socket.close();

  const PmiServer::Actions actions = world.server.receive(0, std::string_view(block.data(), got));
  for (const auto& [to, line] : actions.replies) {
    send(world.socket.get(), line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  }
  for (const MpiEvent& event : actions.events) {
    on_event_(event);
    // It waits to be killed, and exits with its code when nobody is left to do that.
    if (event.kind == MpiEvent::aborted) world.socket.close();
  }
}

}  // namespace psched::launch
