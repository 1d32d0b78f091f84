// The three ways to stop, resume, list and kill one application's processes. Any thread may call.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "kernel_iface/cgroup.h"
#include "kernel_iface/process.h"

namespace psched::kernel {

class Freezer {
 public:
  static std::unique_ptr<Freezer> cgroup2(const Cgroup& group);
  static std::unique_ptr<Freezer> cgroup1(const Cgroup& group);
  // The members are the roots and their descendants. A shepherd is never stopped.
  static std::unique_ptr<Freezer> signals(const std::vector<ProcessId>& roots, bool shepherd);

  Freezer() = default;
  Freezer(const Freezer&) = delete;
  Freezer& operator=(const Freezer&) = delete;
  virtual ~Freezer() = default;

  // These three never wait, and never fail: an apteam that is gone counts as frozen.
  virtual void freeze() = 0;
  virtual bool frozen() = 0;
  virtual void thaw() = 0;

  // As freeze(), but a member that is dumping core may go on with that. True if one does; then call
  // review_core_dumps() soon, and again within the time that it returns, until it returns none.
  virtual bool freeze_sparing_core_dumps();
  virtual std::optional<Duration> review_core_dumps() { return std::nullopt; }

  // While on, a process under a debugger is left running if freezing it would stop the debugger.
  // True if turning it off calls for another freeze, as the last one left such a process running.
  virtual bool spare_debugged(bool /*on*/) { return false; }

  // Whether a child that is forked while its parent is being frozen is sure to be frozen too.
  virtual bool freezes_new_children() const { return true; }
  // Where the kernel does not keep the list of members itself: the first notes who they are now,
  // and the second adds one that descends from none.
  virtual void find_members() {}
  virtual void add_member(ProcessId /*process*/) {}

  virtual std::vector<pid_t> processes() = 0;
  // Also of processes that have ended, as far as the back end can know.
  virtual Duration cpu_time();
  // Sends SIGKILL to every member that it finds. Repeat it until there are none.
  virtual void kill();
};

}  // namespace psched::kernel
