// Binds an application's threads to its present places, after a resize or an interrupted move.
// Requests that come while one is under way are served together, so no client can pile them up.
#pragma once

#include <map>
#include <vector>

#include "config/hardware.h"
#include "psched/daemon/apps/app_table.h"
#include "psched/daemon/runtime/kernel.h"

namespace psched::daemon {

class Binder {
 public:
  Binder(Kernel& kernel, AppTable& apps, const Hardware& hardware)
      : kernel_(kernel), apps_(apps), described_(hardware.described) {}

  // `then` does not run if the application is no longer sliced by then.
  void rebind(
      Application& app, Task then = [] {});

 private:
  void begin(const Application& app, std::vector<Task> then);

  Kernel& kernel_;
  AppTable& apps_;
  bool described_;
  // For each one that is being bound: what waits for the round after.
  std::map<Apid, std::vector<Task>> next_round_;
};

}  // namespace psched::daemon
