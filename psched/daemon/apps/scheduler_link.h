// Puts applications on the scheduler's lists, with the pools that they count in, and takes them
// off.
#pragma once

#include <map>
#include <set>
#include <string>

#include "gang/api/scheduler.h"
#include "psched/daemon/apps/app_table.h"
#include "psched/daemon/monitor/user_accounts.h"
#include "psched/daemon/runtime/changes.h"

namespace psched::daemon {

class SchedulerLink {
 public:
  SchedulerLink(gang::Scheduler& scheduler, allocations::Allocations& allocations,
                const AppTable& apps, Changes& changes, UserAccounts& accounts)
      : scheduler_(scheduler),
        allocations_(allocations),
        apps_(apps),
        changes_(changes),
        accounts_(accounts) {}

  // Throws a Rejection if a total lets no more be posted.
  void check_may_post(const AppRecord& record) const;
  gang::FitResult assess(const AppRecord& record) const;
  // Why a nested one might wait for ever, for what is held by applications that wait for it.
  std::optional<std::string> deadlock_of(const AppRecord& record) const;

  // Both throw, changing nothing, if the scheduler cannot take it. The second is for one that an
  // earlier daemon placed, and brings its places up to date with how nodes are cut now.
  void post(AppRecord& record);
  void adopt(AppRecord& record);
  // From the launched list back to the posted one, where it stays until release().
  void requeue(AppRecord& record, const std::string& reason);
  void release(Apid apid);
  // After a change to its job's throttle, its priority or its time limit.
  void amend(const AppRecord& record);
  // While on, whatever is posted is held.
  void close(bool on) { closed_ = on; }
  void note_launch(const AppRecord& record) {
    allocations_.note_launch(record.constraints.job, scheduler_);
  }
  void mark_unweighted(Apid apid) { scheduler_.mark_unweighted(apid); }
  // Harmless if it is on no list.
  void remove(const AppRecord& record);
  // The same, and its run time goes into its owner's predictions.
  void end(const AppRecord& record);

  // After a change to the limits. Returns the posted applications that could never start now, with
  // the reasons.
  std::map<Apid, std::string> recheck_limits();

 private:
  void enter(AppRecord& record);
  gang::Claim claim_of(const AppRecord& record) const;

  gang::Scheduler& scheduler_;
  allocations::Allocations& allocations_;
  const AppTable& apps_;
  Changes& changes_;
  UserAccounts& accounts_;
  bool closed_ = false;
  std::set<Apid> listed_;
};

}  // namespace psched::daemon
