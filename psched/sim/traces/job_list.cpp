#include "psched/sim/traces/job_list.h"

#include <algorithm>
#include <tuple>

#include "config/error.h"
#include "psched/sim/traces/formats.h"

namespace psched::sim {
namespace {

std::string job_part(std::string_view id) { return std::string(id.substr(0, id.find('.'))); }

// In its padded layout sacct ends a value that is too long with '+'.
bool has_whole_id(const Record& record) {
  return !record.job.id.empty() && !record.job.id.ends_with('+');
}

// Slurm submits a requeued job anew as its last run ends. Much later, the id has been used again.
bool same_job(const Record& one, const Record& other) {
  const bool in_order = one.job.submitted <= other.job.submitted;
  const Record& earlier = in_order ? one : other;
  const Record& later = in_order ? other : one;
  return earlier.requeued || later.job.submitted <= earlier.ended() + std::chrono::days(1);
}

auto worth(const Record& record) {
  const bool usable = record.skipped_for.empty() && record.job.run > Duration::zero();
  return std::tuple(usable, !record.requeued, record.job.submitted, record.job.run);
}

}  // namespace

// A step never waits, and runs within its job, which is listed just before it.
void JobList::refuse_if_like_step(const Record& record) const {
  if (records_.empty()) return;
  const Record& before = records_.back();
  constexpr std::chrono::seconds kCleanUp(60);
  const bool within = record.started ? record.started == record.job.submitted &&
                                           record.started >= before.started &&
                                           record.ended() <= before.ended() + kCleanUp
                                     : record.job.run == before.job.run;
  if (!within || !record.skipped_for.empty()) return;
  throw Error(
      "it may be a step of the job above it, and there is no whole JobID or User to tell by; write "
      "the file with {}",
      kGoodSacct);
}

std::string JobList::key_of(const Record& record) {
  const Job& job = record.job;
  std::string key = fmt::format("{}|{}|{}", record.cluster, job.id, job.user);
  // Apids are never used again, but each host has its own.
  if (record.from_history) return fmt::format("{}|{}", key, job.submitted.count());
  if (has_whole_id(record)) return key;
  // An array's tasks can be alike in all but their ids, so only another run repeats one.
  const std::string fingerprint =
      fmt::format("{}|{}|{}|{}", key, job.submitted.count(),
                  record.started.value_or(Duration{}).count(), job.cpus);
  return fmt::format("{}|{}", fingerprint, ++alike_in_run_[fingerprint]);
}

void JobList::add_step(std::string_view id) { ids_with_steps_.insert(job_part(id)); }

void JobList::add(Record record) {
  const std::string& id = record.job.id;
  if (!has_whole_id(record)) {
    if (record.kind == RowKind::step) return;
    if (record.kind == RowKind::unknown) refuse_if_like_step(record);
  } else if (id.find('.') == std::string::npos) {
    has_plain_ids_ = true;
    ids_of_jobs_.insert(id);
  } else if (record.kind == RowKind::step ||
             (!records_.empty() && job_part(records_.back().job.id) == job_part(id))) {
    return add_step(id);
  }

  std::string key = key_of(record);
  for (auto [known, end] = by_key_.equal_range(key); known != end; ++known) {
    Record& listed = records_[known->second];
    if (!same_job(listed, record)) continue;
    if (worth(record) > worth(listed)) listed = std::move(record);
    ++repeats_;
    return;
  }
  by_key_.emplace(std::move(key), records_.size());
  records_.push_back(std::move(record));
}

Workload JobList::finish() && {
  Workload workload;
  const bool has_steps = !ids_with_steps_.empty();
  for (Record& record : records_) {
    // 7.0 is a job's first step, unless some program has given every number a decimal point.
    const std::string& id = record.job.id;
    if (id.find('.') != std::string::npos) {
      if (has_plain_ids_ || (has_steps && record.kind == RowKind::unknown)) {
        add_step(id);
        continue;
      }
      ids_of_jobs_.insert(job_part(id));
    }
    if (record.skipped_for.empty()) {
      workload.add(std::move(record.job));
    } else {
      ++workload.skipped[std::string(record.skipped_for)];
    }
  }
  for (const std::string& id : ids_with_steps_) {
    if (!ids_of_jobs_.contains(id)) ++workload.skipped["only its steps are listed"];
  }
  if (repeats_ > 0) workload.skipped["listed again"] = repeats_;
  return workload;
}

}  // namespace psched::sim
