// Signals, cancels, holds, releases and requeues detached jobs.
#pragma once

#include "psched/daemon/handlers/controls.h"
#include "psched/daemon/jobs/task_runs.h"

namespace psched::daemon {

class JobControls {
 public:
  struct Dependencies {
    const Loop& loop;
    JobStore& store;
    const Authority& authority;
    Audit& audit;
    Changes& changes;
    AppTable& apps;
    Lifecycle& lifecycle;
    Controls& controls;
    JobTable& jobs;
    const TaskRuns& runs;
  };

  explicit JobControls(Dependencies dependencies) : deps_(dependencies) {}

  void handle(const ClientPtr& client, const protocol::SteerJob& request);
  // The same order for a job, if that is what the signal's apid names.
  std::optional<protocol::SteerJob> as_order(const protocol::Signal& request) const;

 private:
  // Returns what it did, as in "held job 7".
  std::string hold(Job& job, bool on, const Peer& sender);
  void signal(const Client& client, Job& job, const Positions& positions,
              const protocol::SteerJob& request);
  void end_runs(const Client& client, Job& job, const Positions& positions,
                const protocol::SteerJob& request);
  std::vector<Apid> running(const Job& job, const Positions& positions) const;

  Dependencies deps_;
};

}  // namespace psched::daemon
