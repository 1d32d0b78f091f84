// aprun's end of its shepherd. Nothing here waits for the shepherd, which is often frozen.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "kernel_iface/descriptor.h"
#include "kernel_iface/self_process.h"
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
  // the `private_descriptors`.
  ShepherdLink(const Plan& plan, const protocol::Placed& groups, LineMerger* merger,
               const std::vector<int>& private_descriptors);
  // For one that has been restored as our child.
  ShepherdLink(pid_t pid, kernel::Descriptor orders, kernel::Descriptor reports);
  ShepherdLink(const ShepherdLink&) = delete;
  ShepherdLink& operator=(const ShepherdLink&) = delete;
  ~ShepherdLink();

  // Also the number of the PEs' process group, until a checkpoint stops it.
  pid_t pid() const { return pid_; }
  const protocol::ShepherdLinks& links() const { return links_; }

  void order(const protocol::FromDaemon& message);
  void relay(const Relay& relay);
  void watch(Poller& poller, const std::function<void(const Report&)>& on_report);

  // A checkpoint has stopped it, and it has not been restored since.
  bool is_stored() const { return stored_; }
  // Its wait status, once it has ended for good and all its reports have been handed out.
  std::optional<int> ending() const { return ending_; }
  // Then also: the peak size of the largest among it and the processes that it has reaped.
  Bytes largest_process() const { return largest_process_; }
  // What our own count of our children's time leaves out.
  Duration restored_cpu_time() const { return restored_cpu_time_; }

 private:
  void send_orders();
  void read_reports(const std::function<void(const Report&)>& on_report);
  void reap(const std::function<void(const Report&)>& on_report);
  void note_end(int status);

  // Not a pidfd, which would keep a step's aprun from being checkpointed.
  const kernel::SignalQueue children_{{SIGCHLD}};
  pid_t pid_ = 0;
  bool is_child_ = true;
  protocol::ShepherdLinks links_;
  kernel::Descriptor orders_;
  kernel::Descriptor reports_;
  std::string unsent_;
  bool stopping_ = false;
  bool stored_ = false;
  std::optional<int> ending_;
  Bytes largest_process_ = 0;
  Duration restored_cpu_time_{};
};

}  // namespace psched::launch
