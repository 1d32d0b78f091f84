#include "psched/daemon/apps/scheduler_link.h"

#include <utility>

#include "psched/daemon/runtime/log.h"

namespace psched::daemon {

void SchedulerLink::post(AppRecord& record) {
  scheduler_.post(record.posting);
  enter(record);
  check_job_limit(record);
}

void SchedulerLink::adopt(AppRecord& record) {
  const Apid apid = record.posting.apid;
  // It counts against its job even if it goes on unsliced.
  jobs_.admit(apid, record.posting.request, record.terms, /*force=*/true);
  scheduler_.adopt(record.posting, record.places, record.in_slices);
  record.places = scheduler_.places(apid);
  enter(record);
}

void SchedulerLink::requeue(AppRecord& record, const std::string& reason) {
  scheduler_.exit(record.posting.apid);
  listed_.erase(record.posting.apid);
  scheduler_.post(record.posting);
  enter(record);
  scheduler_.hold(record.posting.apid, reason);
}

void SchedulerLink::release(Apid apid) {
  scheduler_.hold(apid, std::nullopt);
  changes_.note();
}

void SchedulerLink::remove(const AppRecord& record) {
  const Apid apid = record.posting.apid;
  if (listed_.erase(apid) > 0) scheduler_.exit(apid);
  jobs_.release(apid);
  changes_.note();
  if (const auto waiting = waiting_for_job_.extract(record.terms.job)) recheck(waiting.mapped());
}

void SchedulerLink::recheck_job_limits() {
  for (const auto& [job, waiting] : std::exchange(waiting_for_job_, {})) recheck(waiting);
}

// Tells the scheduler what a posting does not.
void SchedulerLink::enter(AppRecord& record) {
  const Apid apid = record.posting.apid;
  listed_.insert(apid);
  changes_.note();
  if (record.suspension.any()) scheduler_.suspend(apid, true);
  try {
    if (record.prime) scheduler_.prime(apid, true);
  } catch (const Error& error) {
    record.prime = false;
    log::warning("application {} is no longer prime: {}", apid, error.what());
  }
}

void SchedulerLink::check_job_limit(const AppRecord& record) {
  const Apid apid = record.posting.apid;
  const auto obstacle = jobs_.admit(apid, record.posting.request, record.terms);
  scheduler_.hold(apid, obstacle);
  if (obstacle) waiting_for_job_[record.terms.job].insert(apid);
}

void SchedulerLink::recheck(const std::set<Apid>& waiting) {
  for (const Apid apid : waiting) {
    if (listed_.contains(apid)) check_job_limit(apps_.find(apid)->record);
  }
}

}  // namespace psched::daemon
