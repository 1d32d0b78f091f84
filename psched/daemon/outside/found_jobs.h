// Makes applications of the parallel jobs that users start without aprun, and lets them go again.
// Their processes are never ours: whatever would end another application only puts them back.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "psched/daemon/apps/lifecycle.h"
#include "psched/daemon/apps/suspensions.h"
#include "psched/daemon/outside/parallel_jobs.h"

namespace psched::daemon {

class FoundJobs {
 public:
  struct Dependencies {
    const Setup& setup;
    Loop& loop;
    const Kernel& kernel;
    Storage& storage;
    OutsidePort& port;
    AppTable& apps;
    UserAccounts& accounts;
    const UsageTable& usage;
    SliceRequests& slices;
    Suspensions& suspensions;
    Lifecycle& lifecycle;
  };

  explicit FoundJobs(Dependencies dependencies);

  // After each scan under /Outside/Control.
  void review(const std::vector<BusyProcess>& busy, const std::vector<ParallelJob>& jobs);
  void let_all_go();

  bool empty() const { return found_.empty(); }
  // Also while it is on its way in or out.
  bool has(kernel::ProcessId process) const { return roots_.contains(process.pid); }

 private:
  struct Found {
    std::vector<kernel::ProcessId> roots;
    unsigned busy_threads = 0;  // The most that its places were chosen for.
    // When it was last seen at work, in the time that it has been thawed, and its CPU time then.
    Duration worked_at{};
    Duration cpu_time{};
    bool may_return = false;
  };

  void consider(const ParallelJob& job, Time first_seen);
  AppRecord draft(const ParallelJob& job, gang::Places places) const;
  void take(AppRecord record, unsigned busy_threads);
  bool has_outgrown(const ParallelJob& job, Apid apid) const;
  bool is_idle(const Application& app, Found& found) const;
  void let_go(Apid apid, const std::string& why);
  void pass_on_signals();

  Dependencies deps_;
  std::map<Apid, Found> found_;
  std::set<pid_t> roots_;
  // Jobs by their first process. One that psched has failed with is left alone.
  std::map<pid_t, Time> first_seen_;
  std::vector<kernel::ProcessId> given_up_;
  Timer next_signals_;
};

}  // namespace psched::daemon
