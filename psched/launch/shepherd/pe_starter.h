// Forks PEs, and gives each its place, limits, environment and standard streams.
#pragma once

#include <sys/types.h>

#include <vector>

#include "psched/launch/mpi/wiring.h"
#include "psched/launch/shepherd/line_merger.h"
#include "psched/launch/shepherd/plan.h"
#include "psched/launch/shepherd/report.h"
#include "psched/protocol/messages.h"

namespace psched::launch {

// It points into the segment.
std::vector<char*> argv_of(const Segment& segment);
// With the limits and the signals that a program is to have. It returns only on failure, and may
// follow a vfork.
void exec_program(const Plan& plan, const std::string& executable, char* const* argv,
                  const protocol::ProcessLimits& limits);

class PeStarter {
 public:
  // `merger` is null unless the PEs' output goes through one.
  PeStarter(const Plan& plan, protocol::Start start, int reports, const LineMerger* merger);

  // For PEs that are started later.
  void move_to(gang::Places places);
  // The child reports `started`, or why it has not.
  pid_t fork_pe(unsigned pe, const Wiring& wiring) const;

 private:
  [[noreturn]] void become_pe(unsigned pe, const Wiring& wiring) const;
  void bind_to_place(unsigned pe, Binding binding) const;
  // Whether it may run on more CPUs than are its own.
  bool shares_cpus(unsigned pe, const Segment& segment) const;
  void redirect_streams(unsigned pe) const;

  const Plan& plan_;
  protocol::Start start_;
  int reports_;
  const LineMerger* merger_;
  std::vector<unsigned> appnums_;
};

}  // namespace psched::launch
