// Gives each application the pool of CPUs that the timetable allows it, and takes that away again.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "config/hardware.h"
#include "gang/api/timetable.h"
#include "psched/daemon/apps/app_table.h"
#include "psched/daemon/runtime/kernel.h"

namespace psched::daemon {

class Floater {
 public:
  Floater(Kernel& kernel, AppTable& apps, const Hardware& hardware);

  // `timetable` has the changes in it already.
  void follow(const gang::Timetable& timetable, const gang::TimetableChanges& changes);
  // Runs `then` once its threads are on their own places. For a move, which starts from those.
  void put_back(Apid apid, Task then);
  // Empty while it is on its own places.
  CpuSet pool_of(Apid apid) const;

 private:
  struct Floated {
    CpuSet pool;
    std::shared_ptr<migrate::Floating> threads = std::make_shared<migrate::Floating>();
  };

  void set_pool(Application& app, const CpuSet& pool, Task then);

  Kernel& kernel_;
  AppTable& apps_;
  bool described_;
  std::map<Apid, Floated> floated_;  // Those that have ever had a pool.
  std::set<Apid> to_check_;          // Their pools may not be what the timetable says.
};

}  // namespace psched::daemon
