// Where Open MPI's ranks reach the shepherd: a loopback port. The first connection to it starts
// psched_pmix, which takes the port over, so programs that do not use PMIx never pay for libpmix.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernel_iface/self_loopback.h"
#include "psched/launch/common/poller.h"
#include "psched/launch/mpi/mpi_event.h"
#include "psched/launch/mpi/wiring.h"

namespace psched::launch {

class PmixPort {
 public:
  // `before_start` is called just before the server is started and makes `scratch`. With `lone`,
  // any number of programs may be the one rank of the one world, also at once.
  PmixPort(std::string scratch, bool lone, MpiEventHandler on_event,
           std::function<void()> before_start);

  // Begins a world of so many ranks for each of its programs. Events count ranks on through the
  // worlds, in the order in which they were begun.
  void begin_world(const std::string& name, const std::vector<unsigned>& sizes);
  // A rank of the latest world.
  void wire(unsigned rank, Wiring& wiring) const;
  void watch(Poller& poller);
  void drain();

  // Zero until it is started.
  pid_t server() const { return server_; }

 private:
  void start_server();

  kernel::LoopbackListener port_ = kernel::LoopbackListener::open();
  kernel::Descriptor channel_;
  kernel::Descriptor servers_end_;
  pid_t server_ = 0;
  std::string scratch_;
  bool lone_;
  std::string world_;
  MpiEventHandler on_event_;
  std::function<void()> before_start_;
};

}  // namespace psched::launch
