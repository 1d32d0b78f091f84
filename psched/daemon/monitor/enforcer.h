// Acts on the monitor's measurements: it tells the scheduler, and ends what has broken a limit.
#pragma once

#include "psched/daemon/apps/lifecycle.h"
#include "psched/daemon/jobs/task_runs.h"
#include "psched/daemon/monitor/usage.h"

namespace psched::daemon {

class Enforcer {
 public:
  struct Dependencies {
    const Setup& setup;
    Loop& loop;
    Kernel& kernel;
    Monitor& monitor;
    Changes& changes;
    gang::Scheduler& scheduler;
    AppTable& apps;
    UsageTable& usage;
    SliceRequests& slices;
    Lifecycle& lifecycle;
    TaskRuns& runs;
  };

  explicit Enforcer(Dependencies dependencies);

  // Tells the scheduler of the load outside psched, if that has changed.
  void measure_outside_load();

 private:
  void take(const Measurements& measurements);
  void take_machine(const kernel::MachineMemory& machine);
  void take_sleep(const Application& app, bool asleep);
  void take_reading(Application& app, const MemoryReading& reading, Duration cpu_time);
  void kill_for_memory(Application& app, const Victim& victim);

  Dependencies deps_;
  Bytes reserve_ = 0;  // As the kernel was last told.
};

}  // namespace psched::daemon
