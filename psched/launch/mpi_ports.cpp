#include "psched/launch/mpi_ports.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "config/error.h"
#include "kernel_iface/process.h"
#include "kernel_iface/self_process.h"
#include "psched/launch/pmix/channel.h"
#include "psched/launch/say.h"

namespace psched::launch {

PmiPort::PmiPort(const std::string& name, const std::vector<unsigned>& appnums,
                 MpiListener listener)
    : server_(name, appnums), sockets_(appnums.size()), listener_(std::move(listener)) {}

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
  for (const MpiEvent& event : actions.events) listener_(event);
  for (const auto& [to, line] : actions.replies) {
    send(sockets_[to].get(), line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  }
}

PmixPort::PmixPort(std::string scratch, MpiListener listener, std::function<void()> before_start)
    : scratch_(std::move(scratch)),
      listener_(std::move(listener)),
      before_start_(std::move(before_start)) {
  auto [ours, theirs] = kernel::SocketPair::open(SOCK_SEQPACKET);
  channel_ = std::move(ours);
  servers_end_ = std::move(theirs);
}

void PmixPort::begin_world(const std::string& name, const std::vector<unsigned>& sizes) {
  world_ = name;
  std::string order = name;
  for (const unsigned size : sizes) order += fmt::format(" {}", size);
  send(channel_.get(), order.data(), order.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

// What PMIx_server_setup_fork would set.
void PmixPort::wire(unsigned rank, Wiring& wiring) const {
  const std::string address =
      fmt::format("{}.0;tcp4://127.0.0.1:{}", pmix::kServerName, port_.port);
  for (const char* name : {"PMIX_SERVER_URI41", "PMIX_SERVER_URI4", "PMIX_SERVER_URI3"}) {
    wiring.variables.emplace_back(name, address);
  }
  wiring.variables.insert(wiring.variables.end(), {{"PMIX_NAMESPACE", world_},
                                                   {"PMIX_RANK", std::to_string(rank)},
                                                   {"PMIX_SECURITY_MODE", "native"},
                                                   {"PMIX_GDS_MODULE", "hash"}});
}

void PmixPort::watch(Poller& poller) {
  poller.watch(port_.socket.get(), [this] { start_server(); });
  poller.watch(channel_.get(), [this] { drain(); });
}

void PmixPort::drain() {
  while (channel_) {
    MpiEvent event;
    const ssize_t got = recv(channel_.get(), &event, sizeof event, MSG_DONTWAIT);
    if (got < 0 && errno == EAGAIN) return;
    if (got != sizeof event) return channel_.close();
    listener_(event);
  }
}

void PmixPort::start_server() {
  before_start_();
  const std::string program = kernel::program_directory() + "/psched_pmix";
  const pid_t shepherd = getpid();
  server_ = fork();
  if (server_ < 0) throw_errno("cannot start {}", program);
  if (server_ == 0) {
    // It keeps our signal mask, so the signals that are meant for the PEs pass it by.
    kernel::die_with_parent(shepherd);
    dup2(servers_end_.get(), pmix::kChannel);
    dup2(port_.socket.get(), pmix::kListener);
    setenv(pmix::kScratchVariable, scratch_.c_str(), 1);
    execl(program.c_str(), "psched_pmix", nullptr);
    say(fmt::format("cannot run {}, which Open MPI programs need: {}", program,
                    std::generic_category().message(errno)));
    _exit(1);
  }
  port_.socket.close();
  servers_end_.close();
}

}  // namespace psched::launch
