// The machine's processes, and the means to make some take turns. OutsideThread is the real one.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "psched/daemon/runtime/interface.h"
#include "psched/daemon/slicing/gang.h"

namespace psched::daemon {

struct ProcessSample {
  kernel::ProcessStat stat;
  UserId uid = 0;
  bool controlled = false;
};

struct ProcessScan {
  std::vector<ProcessSample> processes;  // Without the kernel's threads.
  Time taken;
  Duration cost{};
};

class OutsidePort : public Interface {
 public:
  // `then` runs on the loop.
  virtual void scan(std::function<void(const ProcessScan&)> then) = 0;
  // Why it cannot control the processes within that cgroup; empty if it can.
  virtual std::string obstacle(const std::string& scope) const = 0;
  // From now on those of `wanted` that lie within `scope` are controlled. Of the last scan's, no
  // other is.
  virtual void control(std::vector<kernel::ProcessId> wanted, const std::string& scope) = 0;
  // Stands for all the controlled processes, for the slicer.
  virtual GangPtr make_gang() = 0;
};

}  // namespace psched::daemon
