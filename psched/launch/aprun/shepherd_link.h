// aprun's end of its shepherd. Nothing here waits for the shepherd, which is often frozen.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "kernel_iface/descriptor.h"
#include "psched/launch/common/poller.h"
#include "psched/launch/shepherd/line_merger.h"
#include "psched/launch/shepherd/plan.h"
#include "psched/launch/shepherd/relay.h"
#include "psched/launch/shepherd/report.h"
#include "psched/protocol/messages.h"

namespace psched::launch {

class ShepherdLink {
 public:
  // Forks it, into the groups if it can. protocol::relay_signal() must be blocked. It does not keep
  // `daemons_socket`.
  ShepherdLink(const Plan& plan, const protocol::Placed& groups, LineMerger* merger,
               int daemons_socket);
  ShepherdLink(const ShepherdLink&) = delete;
  ShepherdLink& operator=(const ShepherdLink&) = delete;
  ~ShepherdLink();

  // Also the number of the PEs' process group.
  pid_t pid() const { return pid_; }

  void order(const protocol::FromDaemon& message);
  void relay(const Relay& relay) const;
  void watch(Poller& poller, const std::function<void(const Report&)>& on_report);

  // Its wait status, once it has ended and all its reports have been handed out.
  std::optional<int> ending() const { return ending_; }
  // Then also: the peak size of the largest among it and the processes that it has reaped.
  Bytes largest_process() const { return largest_process_; }

 private:
  void send_orders();
  void read_reports(const std::function<void(const Report&)>& on_report);

  pid_t pid_ = 0;
  kernel::Descriptor process_;  // A pidfd.
  kernel::Descriptor orders_;
  kernel::Descriptor reports_;
  std::string unsent_;
  std::optional<int> ending_;
  Bytes largest_process_ = 0;
};

}  // namespace psched::launch
