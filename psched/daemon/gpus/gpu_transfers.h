// Carries out the scheduler's TransferGpu. The journal has the processes before the driver touches
// them, so the next daemon brings back whatever this one has parked.
#pragma once

#include <map>

#include "psched/daemon/gpus/gpu_use.h"

namespace psched::daemon {

class GpuTransfers {
 public:
  struct Dependencies {
    const Setup& setup;
    Loop& loop;
    Kernel& kernel;
    GpuDriver* driver;
    Changes& changes;
    gang::Scheduler& scheduler;
    AppTable& apps;
    Lifecycle& lifecycle;
    const GpuUse& use;
  };

  explicit GpuTransfers(Dependencies dependencies);

  void begin(Application& app, const gang::TransferGpu& order);

 private:
  using Result = std::optional<protocol::TransferResult>;

  void park(Application& app, Bytes bytes);
  void transfer(const Application& app, bool to_host,
                void (GpuTransfers::*then)(Application&, const Result&));
  void take_parked(Application& app, const Result& result);
  void take_rescued(Application& app, const Result& result);
  void take_returned(Application& app, const Result& result);
  void settle(Application& app, bool succeeded);
  void limit_memory(const Application& app, Task then);
  void end(Apid apid, bool succeeded);

  Dependencies deps_;
  std::map<Apid, Timer> settling_;
};

}  // namespace psched::daemon
