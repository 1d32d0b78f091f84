// Where the PEs of a malleable application reach the shepherd.
#pragma once

#include <functional>
#include <vector>

#include "psched/launch/pe_starter.h"
#include "psched/launch/poller.h"
#include "psched/launch/resizer.h"

namespace psched::launch {

class AdaptPort {
 public:
  struct Listener {
    std::function<void(Resizer::Pes)> start_pes;
    std::function<void(unsigned width)> settled;
  };

  AdaptPort(const CommandLine& line, unsigned width, Listener listener);

  // `at_work`: how many ranks of this PE's MPI world are to start working at once.
  void wire(unsigned pe, unsigned at_work, Wiring& wiring);
  void watch(Poller& poller);
  void want(unsigned width) { carry_out(resizer_.want(width)); }

 private:
  void hear(unsigned pe);
  void carry_out(const Resizer::Actions& actions);

  bool spawns_;
  Resizer resizer_;
  std::vector<kernel::Descriptor> sockets_;
  Listener listener_;
};

}  // namespace psched::launch
