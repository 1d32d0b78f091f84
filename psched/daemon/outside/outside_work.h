// The work that bypasses aprun: names it and puts it in the accounts. Under /Outside/Control it
// hands the parallel jobs to FoundJobs, and makes the heavy rest take turns together. It looks at
// the processes only while there is such work.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "psched/daemon/monitor/user_accounts.h"
#include "psched/daemon/outside/found_jobs.h"
#include "psched/daemon/runtime/changes.h"
#include "psched/daemon/runtime/setup.h"

namespace psched::daemon {

class OutsideWork {
 public:
  struct Dependencies {
    const Setup& setup;
    const Settings& settings;
    Loop& loop;
    OutsidePort& port;
    Changes& changes;
    gang::Scheduler& scheduler;
    const AppTable& apps;
    UserAccounts& accounts;
    FoundJobs& found;
  };

  explicit OutsideWork(Dependencies dependencies);

  // At each tick, with the CPUs' worth of load that no application explains.
  void look(double outside_load);
  // After a change to the settings. Returns why /Outside/Control has no effect, if it has none.
  std::string configure();

  const std::string& problem() const { return problem_; }
  // What the option would gain now, as a sentence; empty for nothing.
  const std::string& rivals() const { return rivals_; }
  std::vector<gang::OutsideProcess> heaviest() const;
  // Null while no process is controlled.
  const GangPtr& gang() const { return gang_; }

 private:
  bool controls() const { return deps_.settings.outside_control && problem_.empty(); }
  void check_control();
  void scan_after(Duration period);
  void scan();
  void add_own_processes(std::set<pid_t>& pids) const;
  void take(const ProcessScan& found, const std::set<pid_t>& ours);
  void name_heaviest(const std::vector<BusyProcess>& busy);
  void control(const std::vector<BusyProcess>& busy);

  Dependencies deps_;
  OutsideTally tally_;
  std::vector<gang::OutsideProcess> heaviest_;
  GangPtr gang_;
  std::string problem_;
  std::string rivals_;
  std::optional<std::string> watched_;
  bool has_risen_ = false;  // It takes two scans to tell who is the cause.
  bool scanning_ = false;
  Time last_scan_;
  Duration period_{};  // Of the scans that a tick asks for.
  Time rested_;        // No scan comes earlier, so that they take a bounded part of a CPU.
  Time scan_due_ = Time::max();
  Timer next_scan_;
};

}  // namespace psched::daemon
