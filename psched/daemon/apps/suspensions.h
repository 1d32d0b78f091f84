// Suspends and resumes applications, and remembers which batch jobs are suspended as a whole.
#pragma once

#include <map>
#include <set>
#include <string>

#include "gang/api/scheduler.h"
#include "psched/daemon/apps/app_table.h"
#include "psched/daemon/apps/followers.h"
#include "psched/daemon/slicing/slice_requests.h"

namespace psched::daemon {

class Suspensions {
 public:
  struct Dependencies {
    Loop& loop;
    Changes& changes;
    gang::Scheduler& scheduler;
    AppTable& apps;
    SliceRequests& slices;
    Followers& followers;
  };

  explicit Suspensions(Dependencies dependencies);

  void set(Application& app, Suspension suspension);
  void set_by_batch_system(Application& app, bool on);
  // For the daemon's own reasons, which are neither stored nor announced.
  void pause(Application& app, bool Suspension::*reason, bool on);

  // With its applications, present and future.
  void set_job(const std::string& job, bool on);
  bool job_is_suspended(const std::string& job) const { return jobs_.contains(job); }

  // Lets a suspended application run for a moment, to handle a signal that asks it to end. Its
  // owner cannot undo another's suspension that way: they get one such run. False if it gets none.
  bool grant_signal_grace(const Application& app, bool for_administrator);

 private:
  struct Grace {
    explicit Grace(Loop& loop) : timer(loop) {}

    Timer timer;
    bool used_by_owner = false;
  };

  void tell_scheduler(const Application& app);

  Dependencies deps_;
  std::set<std::string> jobs_;
  std::map<Apid, Grace> graces_;
};

}  // namespace psched::daemon
