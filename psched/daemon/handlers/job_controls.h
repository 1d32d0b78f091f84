// Signals, cancels, holds, releases and requeues detached jobs.
#pragma once

#include "psched/daemon/handlers/controls.h"
#include "psched/daemon/jobs/task_runs.h"

namespace psched::daemon {

// Replies once the changes so far are on the disk.
void reply_when_stored(JobStore& store, Changes& changes, const ClientPtr& client, Apid job,
                       protocol::Done done = {});

class JobControls {
 public:
  struct Dependencies {
    const Loop& loop;
    const Storage& storage;
    JobStore& store;
    const Authority& authority;
    Audit& audit;
    Changes& changes;
    AppTable& apps;
    Lifecycle& lifecycle;
    Controls& controls;
    JobTable& jobs;
    Prerequisites& prerequisites;
    const TaskRuns& runs;
    const Slots& slots;
  };

  explicit JobControls(Dependencies dependencies) : deps_(dependencies) {}

  void handle(const ClientPtr& client, const protocol::SteerJob& request);
  // The same order for a job, if that is what the signal's apid names.
  std::optional<protocol::SteerJob> as_order(const protocol::Signal& request) const;

 private:
  // Returns "held" or "released".
  std::string hold(Job& job, const TaskSet& tasks, bool on, const Peer& sender);
  void requeue_ended(const ClientPtr& client, Job& job, const TaskSet& tasks,
                     const protocol::SteerJob& request);
  void reopen(Job& job, const Positions& positions);
  void signal(const Client& client, Job& job, const Positions& positions,
              const protocol::SteerJob& request);
  void end_runs(const Client& client, Job& job, const Positions& positions,
                const protocol::SteerJob& request);
  std::vector<Apid> running(const Job& job, const Positions& positions) const;

  Dependencies deps_;
};

}  // namespace psched::daemon
