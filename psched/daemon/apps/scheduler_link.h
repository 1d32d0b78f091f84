// Puts applications on the scheduler's lists and takes them off. One that would take its batch job
// past that job's limit, or its owner or a group past a total, stays posted until others end.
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
  SchedulerLink(gang::Scheduler& scheduler, jobs::Jobs& jobs, const AppTable& apps,
                Changes& changes, UserAccounts& accounts)
      : scheduler_(scheduler), jobs_(jobs), apps_(apps), changes_(changes), accounts_(accounts) {}

  // Throws a Rejection if a total lets no more be posted.
  void check_may_post(const AppRecord& record) const;
  // Why it would wait for other applications, whatever room there is.
  std::optional<std::string> obstacle_to(const AppRecord& record);
  // Why a nested one might wait for ever, for what is held by applications that wait for it.
  std::optional<std::string> deadlock_of(const AppRecord& record) const;
  const limits::Totals& totals() const { return totals_; }

  // Both throw, changing nothing, if the scheduler cannot take it. The second is for one that an
  // earlier daemon placed, and brings its places up to date with how nodes are cut now.
  void post(AppRecord& record);
  void adopt(AppRecord& record);
  // From the launched list back to the posted one, where it stays until release().
  void requeue(AppRecord& record, const std::string& reason);
  void release(Apid apid);
  // While on, whatever is posted is held.
  void close(bool on) { closed_ = on; }
  void mark_launched(Apid apid) { totals_.mark_launched(apid, true); }
  void mark_unweighted(Apid apid) { scheduler_.mark_unweighted(apid); }
  // Throws if that is past a total by itself.
  void report_memory(Apid apid, const gang::MemoryUse& use);
  // Harmless if it is on no list.
  void remove(const AppRecord& record);

  // After a change to the limits. Returns the posted applications that could never start now, with
  // the reasons.
  std::map<Apid, std::string> recheck_limits();

 private:
  void enter(AppRecord& record);
  std::vector<limits::Quota> quotas_of(const AppRecord& record) const;
  limits::Demand demand_of(const AppRecord& record) const;
  void add_to_totals(const AppRecord& record);
  void follow_totals();
  void check_limits(const AppRecord& record);
  void recheck(const std::set<Apid>& waiting);

  gang::Scheduler& scheduler_;
  jobs::Jobs& jobs_;
  const AppTable& apps_;
  Changes& changes_;
  UserAccounts& accounts_;
  limits::Totals totals_;
  bool closed_ = false;
  std::set<Apid> listed_;
  std::set<Apid> requeued_;
  std::map<std::string, std::set<Apid>> waiting_for_job_;
};

}  // namespace psched::daemon
