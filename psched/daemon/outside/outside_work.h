// The work that bypasses aprun: names it, puts it in the accounts, and under /Outside/Control makes
// the heavy part of it take turns. It looks at the processes only while there is such work.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "psched/daemon/monitor/user_accounts.h"
#include "psched/daemon/outside/outside_tally.h"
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
  };

  explicit OutsideWork(Dependencies dependencies);

  // At each tick, with the CPUs' worth of load that no application explains.
  void look(double outside_load);
  // After a change to the settings. Returns why /Outside/Control has no effect, if it has none.
  std::string configure();

  const std::string& problem() const { return problem_; }
  std::vector<gang::OutsideProcess> heaviest() const;
  // Null while no process is controlled.
  const GangPtr& gang() const { return gang_; }

 private:
  bool controls() const { return deps_.settings.outside_control && problem_.empty(); }
  void check_control();
  void scan();
  void add_own_processes(std::set<pid_t>& pids) const;
  void take(const ProcessScan& found, const std::set<pid_t>& ours);
  void control(const std::vector<BusyProcess>& busy);

  Dependencies deps_;
  OutsideTally tally_;
  std::vector<gang::OutsideProcess> heaviest_;
  GangPtr gang_;
  std::string problem_;
  bool scanning_ = false;
  std::optional<Time> last_scan_;
  Time earliest_scan_;
  Timer next_scan_;
};

}  // namespace psched::daemon
