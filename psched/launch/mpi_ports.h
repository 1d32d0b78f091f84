// Where MPI libraries reach the shepherd. Every PE is offered both ways, since nothing tells which
// library it will load, and one that finds neither runs alone without a word.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernel_iface/self_loopback.h"
#include "psched/launch/pe_starter.h"
#include "psched/launch/pmi.h"
#include "psched/launch/poller.h"

namespace psched::launch {

using MpiListener = std::function<void(const MpiEvent&)>;

// MPICH's: PMI-1 on a socket for each rank.
class PmiPort {
 public:
  PmiPort(const std::string& name, const std::vector<unsigned>& appnums, MpiListener listener);

  void wire(unsigned rank, Wiring& wiring);
  void watch(Poller& poller);
  // Handles whatever the rank has sent so far.
  void drain(unsigned rank);

 private:
  PmiServer server_;
  std::vector<kernel::Descriptor> sockets_;
  MpiListener listener_;
};

// Open MPI's: a loopback port. The first connection to it starts psched_pmix, which takes the port
// over; so programs that do not use PMIx never pay for libpmix.
class PmixPort {
 public:
  // `before_start` is called just before the server is started and makes `scratch`.
  PmixPort(std::string scratch, MpiListener listener, std::function<void()> before_start);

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
  std::string world_;
  MpiListener listener_;
  std::function<void()> before_start_;
};

}  // namespace psched::launch
