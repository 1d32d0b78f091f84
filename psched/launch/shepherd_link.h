// aprun's end of its shepherd. Nothing here waits for the shepherd, which is often frozen.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "kernel_iface/process.h"
#include "psched/launch/line_merger.h"
#include "psched/launch/plan.h"
#include "psched/launch/poller.h"
#include "psched/launch/report.h"
#include "psched/protocol/messages.h"

namespace psched::launch {

class ShepherdLink {
 public:
  // Forks it. protocol::relay_signal() must be blocked.
  ShepherdLink(const Plan& plan, LineMerger* merger);
  ShepherdLink(const ShepherdLink&) = delete;
  ShepherdLink& operator=(const ShepherdLink&) = delete;
  ~ShepherdLink();

  // Also the number of the PEs' process group.
  pid_t pid() const { return pid_; }

  void order(const protocol::FromDaemon& message);
  void relay(int signal) const;
  void watch(Poller& poller, const std::function<void(const Report&)>& on_report);

  // Its wait status, once it has ended and all its reports have been handed out.
  std::optional<int> ending() const { return ending_; }

 private:
  void send_orders();
  void read_reports(const std::function<void(const Report&)>& on_report);

  pid_t pid_ = 0;
  std::optional<kernel::Process> process_;
  kernel::Descriptor orders_;
  kernel::Descriptor reports_;
  std::string unsent_;
  std::optional<int> ending_;
};

}  // namespace psched::launch
