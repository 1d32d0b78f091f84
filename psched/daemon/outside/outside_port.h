// The machine's processes, and the means to make some take turns. OutsideThread is the real one.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "psched/daemon/runtime/interface.h"
#include "psched/daemon/slicing/gang.h"

namespace psched::daemon {

// Since the scan before. Both numbers are parts of that time.
struct ThreadUse {
  pid_t id = 0;
  Cpu last_cpu = 0;
  double demand = 0;  // It was running, or waiting for a CPU.
  double waiting = 0;
  bool may_spin = false;  // It has hardly blocked.
};

// What else is known of a process that is at work in a user's login.
struct LoginProcess {
  std::string session;       // The path of the login's cgroup.
  std::optional<Apid> apid;  // It is in the group of this application, which was found.
  bool is_spared = false;    // A debugger or its target, a terminal, a container or a GPU's user.
  // These three are only for one that has threads, or shares memory.
  kernel::ThreadMasks masks;
  std::vector<ThreadUse> threads;  // Without the idle ones.
  std::set<std::string> shared_memory;
};

struct ProcessSample {
  kernel::ProcessStat stat;
  UserId uid = 0;
  bool controlled = false;  // It is in the gang of OutsidePort::make_gang().
  std::shared_ptr<const LoginProcess> login;
};

struct ProcessScan {
  std::vector<ProcessSample> processes;  // Without the kernel's threads.
  Time taken;
  Duration cost{};
  bool has_newcomers = false;  // The next scan may show them to be a parallel job.
};

// A `scope` names the cgroup that has the logins. Callbacks run on the loop.
class OutsidePort : public Interface {
 public:
  virtual void scan(const std::string& scope, std::function<void(const ProcessScan&)> then) = 0;
  // Why it cannot control the processes there; empty if it can.
  virtual std::string obstacle(const std::string& scope) const = 0;
  // Runs `rose` whenever more CPU time is being used there, outside our groups. None stops that.
  virtual void watch(const std::optional<std::string>& scope, std::function<void()> rose) = 0;
  // From now on these are controlled. Of the last scan's, no other is.
  virtual void control(std::vector<ProcessSample> wanted) = 0;
  // Stands for all the controlled processes, for the slicer.
  virtual GangPtr make_gang() = 0;
  // The path for the group of an application that was found in that login.
  virtual std::string plan_group(const std::string& session, Apid apid) = 0;
  virtual std::optional<int> pending_signal(pid_t pid) const = 0;
};

}  // namespace psched::daemon
