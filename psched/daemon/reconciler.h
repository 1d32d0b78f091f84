// Brings the kernel in line with the scheduler. After each batch of changes it has the scheduler
// decide, carries out its actions, sends the slicer the timetable, and publishes the status.
#pragma once

#include <deque>

#include "psched/daemon/checkpoint/checkpoint_policy.h"
#include "psched/daemon/gpus/gpu_transfers.h"
#include "psched/daemon/handlers/moves.h"
#include "psched/daemon/handlers/reservations.h"
#include "psched/daemon/handlers/resizing.h"
#include "psched/daemon/jobs/task_runs.h"
#include "psched/daemon/slicing/slicer_link.h"
#include "psched/daemon/status/status_report.h"

namespace psched::daemon {

class Reconciler {
 public:
  struct Dependencies {
    Loop& loop;
    Publisher& publisher;
    Changes& changes;
    gang::Scheduler& scheduler;
    AppTable& apps;
    Lifecycle& lifecycle;
    TaskRuns& task_runs;
    CheckpointPolicy& checkpoints;
    GpuTransfers& gpus;
    Resizing& resizing;
    Moves& moves;
    Reservations& reservations;
    SlicerLink& slicer;
    const StatusReport& status;
  };

  explicit Reconciler(Dependencies dependencies);

  // Does nothing unless something has changed.
  void reconcile();

 private:
  struct Waiter {
    std::uint64_t order = 0;  // The slicer's, which must be done first.
    Task task;
  };

  void decide();
  void act(Application& app, const gang::Action& action);
  void publish_if_allowed();
  void on_timer();

  Dependencies deps_;
  std::deque<Waiter> waiters_;
  Timer timer_;
};

}  // namespace psched::daemon
