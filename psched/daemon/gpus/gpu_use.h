// Acts on each survey of the GPUs: it works out whose each process is, holds applications to their
// parts, and warns and ends those that leave their GPUs idle.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "psched/daemon/apps/lifecycle.h"
#include "psched/daemon/gpus/gpu_driver.h"
#include "psched/daemon/gpus/gpu_inventory.h"

namespace psched::daemon {

class GpuUse {
 public:
  struct Dependencies {
    const Settings& settings;
    const Loop& loop;
    const Kernel& kernel;
    GpuDriver* driver;  // Null for a machine without GPUs.
    Changes& changes;
    gang::Scheduler& scheduler;
    AppTable& apps;
    Lifecycle& lifecycle;
    UserAccounts& accounts;
    GpuInventory& inventory;
  };

  // What one application had on one GPU.
  struct OnGpu {
    std::vector<kernel::ProcessId> processes;
    std::optional<Bytes> memory = 0;
    bool may_be_busy = false;
    bool has_unnamed = false;  // Not all the processes on it could be told.
  };

  explicit GpuUse(Dependencies dependencies);

  // Of the last survey. The first comes before the applications are adopted, which need its GPUs.
  void review();
  // At the last survey.
  OnGpu seen_of(Apid apid, const gang::GpuId& id) const;
  std::vector<gang::GpuStatus> status() const;

 private:
  struct Holder {
    std::map<gang::GpuId, OnGpu> seen;
    std::optional<Time> idle_since;
    bool is_warned = false;
  };
  struct Owner {
    kernel::ProcessId process;
    std::optional<Apid> apid;
  };

  std::optional<Owner> owner_of(pid_t pid, const std::map<pid_t, Owner>& before) const;
  void attribute(unsigned index, const std::vector<Application*>& holders,
                 const std::map<pid_t, Owner>& before);
  void follow(Application& app);
  void hold_to_part(Application& app) const;
  void judge_idleness(const Application& app, Holder& holder, Duration idle) const;

  Dependencies deps_;
  std::map<Apid, Holder> holders_;
  std::map<pid_t, Owner> owners_;  // Of the last survey's processes.
};

}  // namespace psched::daemon
