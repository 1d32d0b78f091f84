#include "psched/launch/mpi/pmix_port.h"

#include <sys/socket.h>
#include <unistd.h>

#include "config/error.h"
#include "kernel_iface/process.h"
#include "kernel_iface/self_process.h"
#include "psched/launch/common/submitter_limits.h"
#include "psched/launch/common/warn.h"
#include "psched/launch/mpi/pmix_channel.h"

namespace psched::launch {

PmixPort::PmixPort(std::string scratch, bool lone, MpiEventHandler on_event,
                   std::function<void()> before_start)
    : scratch_(std::move(scratch)),
      lone_(lone),
      on_event_(std::move(on_event)),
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
  for (const char* name :
       {"PMIX_SERVER_URI41", "PMIX_SERVER_URI4", "PMIX_SERVER_URI3", "PMIX_SERVER_URI21"}) {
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
    on_event_(event);
  }
}

void PmixPort::start_server() {
  const std::string program = kernel::program_directory() + "/psched_pmix";
  if (access(program.c_str(), F_OK) != 0) {
    throw Error(
        "Open MPI programs need {}, which is built only where PMIx 4.2 or later is installed; "
        "install that and build again, or use the portable archive",
        program);
  }
  before_start_();
  const pid_t shepherd = getpid();
  server_ = fork();
  if (server_ < 0) throw_errno("cannot start {}", program);
  if (server_ == 0) {
    // It keeps our signal mask, so the signals that are meant for the PEs pass it by.
    kernel::die_with_parent(shepherd);
    dup2(servers_end_.get(), pmix::kChannel);
    dup2(port_.socket.get(), pmix::kListener);
    setenv(pmix::kScratchVariable, scratch_.c_str(), 1);
    take_submitter_limits();
    execl(program.c_str(), "psched_pmix", lone_ ? pmix::kLoneArgument : nullptr, nullptr);
    warn(fmt::format("cannot run {}, which Open MPI programs need: {}", program,
                     std::generic_category().message(errno)));
    _exit(1);
  }
  port_.socket.close();
  servers_end_.close();
}

}  // namespace psched::launch
