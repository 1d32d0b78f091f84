// Where MPICH's ranks reach the shepherd: PMI-1 on a socket for each rank.
#pragma once

#include <string>
#include <vector>

#include "kernel_iface/descriptor.h"
#include "psched/launch/common/poller.h"
#include "psched/launch/mpi/pmi_server.h"
#include "psched/launch/mpi/wiring.h"

namespace psched::launch {

class PmiPort {
 public:
  PmiPort(const std::string& name, const std::vector<unsigned>& appnums, MpiEventHandler on_event);

  void wire(unsigned rank, Wiring& wiring);
  void watch(Poller& poller);
  // Handles whatever the rank has sent so far.
  void drain(unsigned rank);

 private:
  PmiServer server_;
  std::vector<kernel::Descriptor> sockets_;
  MpiEventHandler on_event_;
};

}  // namespace psched::launch
