#include "psched/daemon/apps/scheduler_link.h"

#include <utility>

#include "psched/daemon/runtime/log.h"

namespace psched::daemon {

std::vector<limits::Quota> SchedulerLink::quotas_of(const AppRecord& record) const {
  const gang::Posting& posting = record.posting;
  return jobs_.database().quotas({posting.user, posting.groups, posting.uid});
}

limits::Demand SchedulerLink::demand_of(const AppRecord& record) const {
  limits::Demand demand = jobs_.demand_of(record.posting.request, record.terms);
  demand.nested = record.posting.nested();
  return demand;
}

void SchedulerLink::check_may_post(const AppRecord& record) const {
  if (const auto why = totals_.why_not_posted(quotas_of(record)))
    throw Rejection(protocol::Cause::busy, "{}", *why);
}

std::optional<std::string> SchedulerLink::obstacle_to(const AppRecord& record) {
  const gang::Request& request = record.posting.request;
  // Asking counts it against its job, so it is taken off again.
  auto obstacle = jobs_.admit(Apid{}, request, record.terms);
  jobs_.release(Apid{});
  if (obstacle) return obstacle;
  return totals_.why_wait(quotas_of(record), demand_of(record));
}

// Any parent of a posted application may be waiting for it, and all others are taken to end. So if
// each newcomer fits beside all such parents, the latest can always start, and the rest in turn.
std::optional<std::string> SchedulerLink::deadlock_of(const AppRecord& record) const {
  const gang::Posting& posting = record.posting;
  if (!posting.nested()) return std::nullopt;
  std::set<Apid> staying(posting.parents.begin(), posting.parents.end());
  for (const Apid apid : scheduler_.posted()) {
    const gang::Posting& other = apps_.find(apid)->record.posting;
    staying.insert(other.parents.begin(), other.parents.end());
    // It may count against a limit already, while it waits for a parent's CPUs.
    if (!other.nested()) staying.insert(apid);
  }
  auto shortage = scheduler_.shortage_beside(posting, staying);
  if (!shortage) shortage = jobs_.shortage_beside(posting.request, record.terms, staying);
  if (!shortage) shortage = totals_.shortage_beside(quotas_of(record), demand_of(record), staying);
  if (!shortage) return std::nullopt;
  return fmt::format(
      "it does not fit inside application {0}, and beside that and others that wait it might "
      "never get {1}; make application {0} large enough to hold it (-d, -m, -F), or start it from "
      "outside",
      posting.parents.back(), *shortage);
}

void SchedulerLink::post(AppRecord& record) {
  accounts_.introduce(record.posting);
  scheduler_.post(record.posting);
  enter(record);
  add_to_totals(record);
  check_limits(record);
}

void SchedulerLink::adopt(AppRecord& record) {
  const Apid apid = record.posting.apid;
  // It counts against its job even if it goes on unsliced.
  jobs_.admit(apid, record.posting.request, record.terms, /*force=*/true);
  scheduler_.adopt(record.posting, record.places, record.in_slices);
  record.places = scheduler_.places(apid);
  accounts_.introduce(record.posting);
  enter(record);
  add_to_totals(record);
}

void SchedulerLink::requeue(AppRecord& record, const std::string& reason) {
  scheduler_.exit(record.posting.apid);
  listed_.erase(record.posting.apid);
  scheduler_.post(record.posting);
  enter(record);
  scheduler_.hold(record.posting.apid, reason);
  requeued_.insert(record.posting.apid);
  totals_.mark_launched(record.posting.apid, false);
}

void SchedulerLink::release(Apid apid) {
  requeued_.erase(apid);
  scheduler_.hold(apid, std::nullopt);
  changes_.note();
}

void SchedulerLink::report_memory(Apid apid, const gang::MemoryUse& use) {
  scheduler_.report_memory(apid, use);
  Bytes all = 0;
  for (const auto& [numa, bytes] : use) all += bytes;
  totals_.set_measured(apid, all);
  follow_totals();
}

void SchedulerLink::remove(const AppRecord& record) {
  const Apid apid = record.posting.apid;
  if (listed_.erase(apid) > 0) scheduler_.exit(apid);
  requeued_.erase(apid);
  jobs_.release(apid);
  totals_.remove(apid);
  follow_totals();
  changes_.note();
  if (const auto waiting = waiting_for_job_.extract(record.terms.job)) recheck(waiting.mapped());
}

std::map<Apid, std::string> SchedulerLink::recheck_limits() {
  accounts_.reweigh();
  totals_ = {};
  waiting_for_job_.clear();
  std::set<Apid> posted;
  std::map<Apid, std::string> hopeless;
  for (const Apid apid : listed_) {
    const AppRecord& record = apps_.find(apid)->record;
    add_to_totals(record);
    if (requeued_.contains(apid)) {
      totals_.mark_launched(apid, false);
    } else if (!record.places.empty()) {
      scheduler_.hold(apid, std::nullopt);
    } else {
      posted.insert(apid);
      try {
        check_within(quotas_of(record), jobs_.demand_of(record.posting.request, record.terms));
      } catch (const Error& error) {
        hopeless[apid] = fmt::format("the limits have changed: {}", error.what());
      }
    }
  }
  recheck(posted);
  changes_.note();
  return hopeless;
}

void SchedulerLink::add_to_totals(const AppRecord& record) {
  const gang::Posting& posting = record.posting;
  totals_.add(posting.apid, posting.uid, quotas_of(record), demand_of(record));
  if (!record.places.empty()) totals_.mark_launched(posting.apid, true);
}

void SchedulerLink::follow_totals() {
  for (auto& [apid, reason] : totals_.review()) {
    const Application* app = apps_.find(apid);
    if (reason && app != nullptr && has_started(app->state()))
      app->tell(protocol::Notice{fmt::format("application {} is stopped: {}", apid, *reason)});
    scheduler_.hold(apid, std::move(reason));
  }
}

// Tells the scheduler what a posting does not.
void SchedulerLink::enter(AppRecord& record) {
  const Apid apid = record.posting.apid;
  listed_.insert(apid);
  changes_.note();
  record.suspension.shutdown = closed_;
  if (record.suspension.any()) scheduler_.suspend(apid, true);
  try {
    if (record.prime) scheduler_.prime(apid, true);
  } catch (const Error& error) {
    record.prime = false;
    log::warning("application {} is no longer prime: {}", apid, error.what());
  }
}

// Its job first. Were it counted against both at once, two could each hold what the other waits
// for.
void SchedulerLink::check_limits(const AppRecord& record) {
  const Apid apid = record.posting.apid;
  const auto obstacle = jobs_.admit(apid, record.posting.request, record.terms);
  scheduler_.hold(apid, obstacle);
  if (obstacle) waiting_for_job_[record.terms.job].insert(apid);
  if (!obstacle) totals_.ask(apid);
  follow_totals();
}

void SchedulerLink::recheck(const std::set<Apid>& waiting) {
  for (const Apid apid : waiting) {
    if (listed_.contains(apid)) check_limits(apps_.find(apid)->record);
  }
}

}  // namespace psched::daemon
