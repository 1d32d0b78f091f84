// Where MPICH programs reach the shepherd of a lone PE: PMI-1 on a loopback port, with a world of
// one for each connection. An inherited socket would serve only one program, and none whose parent
// closes descriptors. Nor can PMI be left out, as MPICH 5 refuses to start alone beside PMIX_RANK.
#pragma once

#include <list>
#include <string>

#include "kernel_iface/self_loopback.h"
#include "psched/launch/common/poller.h"
#include "psched/launch/mpi/pmi_server.h"
#include "psched/launch/mpi/wiring.h"

namespace psched::launch {

class LonePmiPort {
 public:
  LonePmiPort(std::string name, MpiEventHandler on_event);

  void wire(Wiring& wiring) const;
  void watch(Poller& poller);

 private:
  struct World {
    kernel::Descriptor socket;
    PmiServer server;
  };

  void accept_world();
  void serve(World& world);

  kernel::LoopbackListener port_ = kernel::LoopbackListener::open();
  std::string name_;
  unsigned accepted_ = 0;
  std::list<World> worlds_;
  MpiEventHandler on_event_;
};

}  // namespace psched::launch
