// Puts applications on the scheduler's lists and takes them off. One that would take its batch job
// past that job's limit stays posted until another of the job's applications ends.
#pragma once

#include <map>
#include <set>
#include <string>

#include "gang/api/scheduler.h"
#include "psched/daemon/apps/app_table.h"
#include "psched/daemon/runtime/changes.h"

namespace psched::daemon {

class SchedulerLink {
 public:
  SchedulerLink(gang::Scheduler& scheduler, jobs::Jobs& jobs, const AppTable& apps,
                Changes& changes)
      : scheduler_(scheduler), jobs_(jobs), apps_(apps), changes_(changes) {}

  // Both throw, changing nothing, if the scheduler cannot take it. The second is for one that an
  // earlier daemon placed, and brings its places up to date with how nodes are cut now.
  void post(AppRecord& record);
  void adopt(AppRecord& record);
  // From the launched list back to the posted one, where it stays until release().
  void requeue(AppRecord& record, const std::string& reason);
  void release(Apid apid);
  // Harmless if it is on no list.
  void remove(const AppRecord& record);

  // After a change to the limits.
  void recheck_job_limits();

 private:
  void enter(AppRecord& record);
  void check_job_limit(const AppRecord& record);
  void recheck(const std::set<Apid>& waiting);

  gang::Scheduler& scheduler_;
  jobs::Jobs& jobs_;
  const AppTable& apps_;
  Changes& changes_;
  std::set<Apid> listed_;
  std::map<std::string, std::set<Apid>> waiting_for_job_;
};

}  // namespace psched::daemon
