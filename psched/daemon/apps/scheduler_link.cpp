#include "psched/daemon/apps/scheduler_link.h"

#include <utility>

#include "psched/daemon/runtime/log.h"

namespace psched::daemon {

gang::Claim SchedulerLink::claim_of(const AppRecord& record) const {
  gang::Claim claim = allocations_.claim_of(record.posting, record.constraints);
  claim.detached = record.task.has_value();
  if (record.task && record.task->index) claim.array = record.task->job;
  claim.most_at_once = record.most_at_once;
  claim.may_swap = !record.origin.limits_swap();
  claim.may_grow = !record.constraints.resident && !record.origin.limits_memory();
  claim.time_had = record.in_slices;
  claim.arrival = record.arrival;
  if (record.posting.found) {
    claim.pools.clear();
    claim.may_swap = false;
  }
  return claim;
}

void SchedulerLink::check_may_post(const AppRecord& record) const {
  for (const limits::Quota& quota : allocations_.quotas_of(record.posting)) {
    if (const auto why = why_not_posted(quota, scheduler_.pool(quota.holder)))
      throw Rejection(protocol::Cause::busy, "{}", *why);
  }
}

gang::FitResult SchedulerLink::assess(const AppRecord& record) const {
  gang::FitResult result = scheduler_.assess(record.posting, claim_of(record));
  if (result.fit == gang::Fit::never) return result;
  if (auto deadlock = deadlock_of(record)) return {gang::Fit::never, *deadlock};
  return result;
}

std::optional<std::string> SchedulerLink::deadlock_of(const AppRecord& record) const {
  const auto shortage = scheduler_.deadlock_of(record.posting, claim_of(record));
  if (!shortage) return std::nullopt;
  return fmt::format(
      "it does not fit inside application {0}, and beside that and others that wait it might "
      "never get {1}; make application {0} large enough to hold it (-d, -m, -F), or start it from "
      "outside",
      record.posting.parents.back(), *shortage);
}

void SchedulerLink::post(AppRecord& record) {
  // It may have been submitted, or checkpointed, before the limits changed.
  allocations_.check_totals(record.posting, record.constraints);
  accounts_.introduce(record.posting);
  scheduler_.post(record.posting, claim_of(record));
  enter(record);
}

void SchedulerLink::adopt(AppRecord& record) {
  scheduler_.adopt(record.posting, record.places, record.in_slices, claim_of(record));
  record.places = scheduler_.places(record.posting.apid);
  if (const auto& parked = record.parked_gpu; !record.gpu_ids().empty()) {
    scheduler_.adopt_gpus(record.posting.apid, record.gpu_ids(),
                          parked ? std::optional(parked->charge) : std::nullopt);
  }
  accounts_.introduce(record.posting);
  note_launch(record);
  enter(record);
}

void SchedulerLink::requeue(AppRecord& record, const std::string& reason) {
  remove(record);
  post(record);
  scheduler_.hold(record.posting.apid, reason);
}

void SchedulerLink::amend(const AppRecord& record) {
  const gang::Posting& posting = record.posting;
  if (!listed_.contains(posting.apid)) return;
  scheduler_.set_claim(posting.apid, claim_of(record));
  scheduler_.prioritize(posting.apid, posting.request.priority);
  scheduler_.limit_time(posting.apid, posting.request.time, posting.time_source);
  changes_.note();
}

void SchedulerLink::release(Apid apid) {
  scheduler_.hold(apid, std::nullopt);
  changes_.note();
}

void SchedulerLink::remove(const AppRecord& record) {
  if (listed_.erase(record.posting.apid) > 0) scheduler_.exit(record.posting.apid);
  changes_.note();
}

void SchedulerLink::end(const AppRecord& record) {
  const gang::Posting& posting = record.posting;
  const bool has_run = record.started && !record.places.empty() && listed_.contains(posting.apid);
  if (has_run) scheduler_.report_time(posting.apid, record.in_slices);
  remove(record);
  if (has_run)
    scheduler_.remember_run(posting.uid, posting.program, posting.request.width(),
                            record.in_slices);
}

std::map<Apid, std::string> SchedulerLink::recheck_limits() {
  accounts_.reweigh();
  std::map<Apid, std::string> hopeless;
  for (const Apid apid : listed_) {
    const AppRecord& record = apps_.find(apid)->record;
    scheduler_.set_claim(apid, claim_of(record));
    try {
      if (record.places.empty()) allocations_.check_totals(record.posting, record.constraints);
    } catch (const Error& error) {
      hopeless[apid] = fmt::format("the limits have changed: {}", error.what());
    }
  }
  changes_.note();
  return hopeless;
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

}  // namespace psched::daemon
