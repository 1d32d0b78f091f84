// Looks closely at the few processes of a scan that are at work in users' logins, and watches those
// logins between scans at the cost of reading one file. It is for one thread.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "kernel_iface/thread_counters.h"
#include "psched/daemon/outside/outside_port.h"

namespace psched::daemon {

class LoginSurvey {
 public:
  // The names of our groups within logins start with `prefix`.
  LoginSurvey(kernel::Hierarchy hierarchy, std::string prefix)
      : hierarchy_(std::move(hierarchy)), prefix_(std::move(prefix)) {}

  // Fills in ProcessSample::login.
  void annotate(ProcessScan& scan, const std::string& scope);
  // Since the last call, and without what runs in our groups.
  bool load_has_risen(const std::string& scope);

 private:
  struct Followed {
    kernel::ProcessId id;
    bool must_run = false;
    Time files_read;
    std::map<pid_t, kernel::ThreadCounters> threads;
    std::set<std::string> shared_memory;
    Time shared_memory_read;
  };

  std::vector<ProcessSample*> at_work(ProcessScan& scan);
  std::optional<LoginProcess> locate(pid_t pid, const kernel::Cgroup& scope);
  static void read_threads(Followed& process, Duration elapsed, LoginProcess& into);
  static void read_shared_memory(Followed& process, Time now, LoginProcess& into);

  kernel::Hierarchy hierarchy_;
  std::string prefix_;
  // These four are of the last scan.
  Time scanned_;
  std::unordered_map<pid_t, Duration> cpu_times_;
  std::unordered_map<pid_t, Followed> followed_;
  std::set<std::string> our_groups_;

  Time watched_;
  Duration used_{};
  double usual_load_ = 0;
};

}  // namespace psched::daemon
