// Gathers the status that psview, apstat and psched_fit show.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "gang/api/scheduler.h"
#include "psched/daemon/apps/app_table.h"
#include "psched/daemon/apps/floater.h"
#include "psched/daemon/gpus/gpu_use.h"
#include "psched/daemon/jobs/job_table.h"
#include "psched/daemon/monitor/usage.h"
#include "psched/daemon/outside/outside_work.h"
#include "psched/daemon/runtime/kernel.h"
#include "psched/daemon/runtime/setup.h"

namespace psched::daemon {

class StatusReport {
 public:
  struct Dependencies {
    const Setup& setup;
    const Settings& settings;
    const Loop& loop;
    const Kernel& kernel;
    const Storage& storage;
    const db::PersistentState& saved;
    const gang::Scheduler& scheduler;
    const AppTable& apps;
    const UsageTable& usage;
    const Floater& floater;
    const UserAccounts& accounts;
    const OutsideWork& outside;
    const GpuInventory& gpus;
    const GpuUse& gpu_use;
    const JobTable& detached;
    std::function<gang::Counters()> counters;
  };

  explicit StatusReport(Dependencies dependencies)
      : deps_(std::move(dependencies)), up_since_(deps_.loop.now()) {}

  // The scheduler must have decided.
  gang::Snapshot snapshot() const;
  gang::Capacity capacity() const { return deps_.scheduler.capacity(); }

 private:
  gang::AppStatus status_of(const Application& app, Time now) const;
  gang::Treatment treatment_of(const Application& app) const;
  std::pair<gang::AppState, std::string> state_of(const Application& app) const;
  std::vector<std::string> caveats() const;

  Dependencies deps_;
  Time up_since_;
};

// Where the status goes. StatusFiles is the real one.
class Publisher : public Interface {
 public:
  virtual void publish(const StatusReport& report) = 0;
  // With thousands of applications a snapshot takes milliseconds, so the next has to wait.
  virtual Time next_allowed() const = 0;
};

}  // namespace psched::daemon
