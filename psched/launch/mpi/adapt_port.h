// Where the PEs of a malleable application reach the shepherd.
#pragma once

#include <functional>
#include <vector>

#include "psched/launch/common/poller.h"
#include "psched/launch/mpi/resizer.h"
#include "psched/launch/mpi/wiring.h"

namespace psched::launch {

class AdaptPort {
 public:
  struct Callbacks {
    std::function<void(Resizer::Pes)> start_pes;
    std::function<void(unsigned width)> settled;
  };

  // The first three are as for Resizer.
  AdaptPort(unsigned width, unsigned most, bool spawns, Callbacks callbacks);

  // `at_work`: how many ranks of this PE's MPI world are to start working at once.
  void wire(unsigned pe, unsigned at_work, Wiring& wiring);
  void watch(Poller& poller);
  void want(unsigned width) { carry_out(resizer_.want(width)); }

 private:
  void receive(unsigned pe);
  void carry_out(const Resizer::Actions& actions);

  bool spawns_;
  Resizer resizer_;
  std::vector<kernel::Descriptor> sockets_;
  Callbacks callbacks_;
};

}  // namespace psched::launch
