// Forks PEs, and gives each its place, limits, environment and standard streams.
#pragma once

#include <sys/types.h>

#include <string>
#include <utility>
#include <vector>

#include "psched/launch/line_merger.h"
#include "psched/launch/plan.h"
#include "psched/launch/report.h"
#include "psched/protocol/messages.h"

namespace psched::launch {

// What connects one PE to the shepherd's services.
struct Wiring {
  std::vector<std::pair<std::string, std::string>> variables;
  // Each is left open in the PE, with its number in the named variable.
  std::vector<std::pair<std::string, kernel::Descriptor>> sockets;
};

void send_report(int pipe, const Report& report);

// Sets the variables that are the same for all PEs in this process's own environment.
void prepare_environment(const Plan& plan, Apid apid);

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
  void take_place(unsigned pe, Binding binding) const;
  void take_streams(unsigned pe) const;

  const Plan& plan_;
  protocol::Start start_;
  int reports_;
  const LineMerger* merger_;
  std::vector<unsigned> appnums_;
};

}  // namespace psched::launch
