// The daemon's logic, wired together. It has no socket or thread of its own, and meets the world
// through its Ports, so a unit test can run it whole on a fake kernel and clock.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "psched/daemon/checkpoint/checkpoint_policy.h"
#include "psched/daemon/handlers/admission.h"
#include "psched/daemon/handlers/checkpoints.h"
#include "psched/daemon/handlers/controls.h"
#include "psched/daemon/handlers/job_amendments.h"
#include "psched/daemon/handlers/job_queries.h"
#include "psched/daemon/handlers/nodes.h"
#include "psched/daemon/handlers/parameters.h"
#include "psched/daemon/handlers/queries.h"
#include "psched/daemon/handlers/submissions.h"
#include "psched/daemon/monitor/enforcer.h"
#include "psched/daemon/reconciler.h"

namespace psched::daemon {

struct Ports {
  Loop& loop;
  Kernel& kernel;
  Storage& storage;
  JobStore& job_store;
  Images& images;
  Directory& directory;
  Slicer& slicer;
  Monitor& monitor;
  OutsidePort& outside;
  Publisher& publisher;
  DescriptorBudget& descriptors;
  Pager* pager = nullptr;
  GpuDriver* gpus = nullptr;
  std::function<void(const std::string& why)> shut_down;
};

class Services {
 public:
  // Takes over what an earlier daemon left, and publishes the first status.
  Services(const Setup& setup, Ports ports, std::vector<AppRecord> records);

  // Replies, then or later, unless the request takes no reply. What it throws is the reply.
  void dispatch(const ClientPtr& client, const protocol::ToDaemon& request);

  const Settings& settings() const { return settings_; }
  const AppTable& applications() const { return apps_; }
  // Applications, reservations or detached jobs.
  bool has_work() const;
  void forget_jobs_ended_before(WallTime when) { jobs_.forget_ended_before(when); }

  void reload_limits();
  // At the watchdog's beat: looks at the load outside psched, saves the past use, starts the
  // checkpoints that are due, and looks for steps that have died.
  void tick();
  // For the next daemon. The second is needed only if the database has been lost.
  void save_applications();
  void save_state() { saved_.save(); }

  static void handle(const ClientPtr& client, const protocol::Hello& hello);
  void handle(const ClientPtr& client, const protocol::Command& command);

 private:
  void adopt(std::vector<AppRecord> records);
  void route(const ClientPtr& client, const protocol::ToDaemon& request);
  gang::Counters counters() const;

  Ports ports_;

  // Each piece of state, in the order in which they depend on one another.
  Settings settings_;
  Authority authority_;
  Changes changes_;
  SavedState saved_;
  gang::Scheduler scheduler_;
  allocations::Allocations allocations_;
  AppTable apps_;
  Followers followers_;
  Audit audit_;
  UserAccounts accounts_;
  GpuInventory gpus_;
  SliceLog slice_log_;
  SliceRequests slice_requests_;
  UsageTable usage_;
  Binder binder_;
  Floater floater_;
  SchedulerLink scheduler_link_;
  Suspensions suspensions_;
  Lifecycle lifecycle_;
  FoundJobs found_;
  OutsideWork outside_;
  JobTable jobs_;
  Prerequisites prerequisites_;
  Slots slots_;
  TaskRuns task_runs_;
  Dumps dumps_;
  Restarts restarts_;

  // Whatever acts on them.
  Applicants applicants_;
  AprunMessages aprun_messages_;
  Steps steps_;
  Admission admission_;
  Controls controls_;
  Submissions submissions_;
  JobControls job_controls_;
  JobAmendments job_amendments_;
  JobQueries job_queries_;
  Checkpoints checkpoints_;
  CheckpointPolicy checkpoint_policy_;
  Resizing resizing_;
  Moves moves_;
  SiteLimits limits_;
  Parameters parameters_;
  Nodes nodes_;
  Reservations reservations_;
  SlicerLink slicer_link_;
  Queries queries_;
  Enforcer enforcer_;
  GpuUse gpu_use_;
  GpuTransfers gpu_transfers_;
  StatusReport status_;
  Reconciler reconciler_;
};

}  // namespace psched::daemon
