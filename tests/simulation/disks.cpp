#include "disks.h"

#include <utility>

namespace psched::daemon::simulation {

AppRecord as_stored(AppRecord record) {
  record.suspension.checkpoint = record.suspension.shutdown = false;
  return record;
}

bool LaggingStorage::save(AppRecord& record) {
  daemon_.crash_point();
  AppRecord written = as_stored(record);
  const bool saved = FakeStorage::save(written);
  daemon_.crash_point();
  return saved;
}

void LaggingStorage::add(protocol::Account account) {
  unwritten_.push_back(std::move(account));
  write_soon();
}

void LaggingStorage::save(const db::PersistentState& state, Saved saved) {
  thread_.post([this, state, saved = std::move(saved)] {
    FakeStorage::save(state, [&](const std::string& problem) {
      if (saved) daemon_.post([saved, problem] { saved(problem); });
    });
  });
}

void LaggingStorage::count_used(Apid apid) {
  if (apid <= last_apid_) return;
  last_apid_ = apid;
  write_soon();
}

void LaggingStorage::write_soon() {
  if (!batch_.pending()) batch_.after(250ms, [this] { thread_.post([this] { write(); }); });
}

void LaggingStorage::write() {
  if (database_is_full) return write_soon();
  FakeStorage::count_used(last_apid_);
  for (protocol::Account& account : std::exchange(unwritten_, {})) {
    require(!has_account(account.apid), "application {} has ended twice", account.apid);
    FakeStorage::add(std::move(account));
  }
}

void LaggingStorage::lose_unwritten() {
  batch_.cancel();
  unwritten_.clear();
  last_apid_ = FakeStorage::last_apid();
}

bool LaggingStorage::has_account(Apid apid) const {
  return std::ranges::count(accounts, apid, &protocol::Account::apid) > 0;
}

std::vector<Job> LaggingJobStore::load() {
  unwritten_.clear();
  return FakeJobStore::load();
}

void LaggingJobStore::create(const JobRecord& record, std::string spec, Storage::Saved saved) {
  thread_.post([this, record, spec = std::move(spec), saved = std::move(saved)] {
    // The daemon tries again if only the sync of an attached job has failed.
    if (jobs.contains(record.id) && Job(record).began_attached()) return sync(record.id, saved);
    require(!jobs.contains(record.id), "two jobs have the id {}", record.id);
    FakeJobStore::create(record, spec, saved);
  });
}

bool LaggingJobStore::write_changes(Apid job) {
  if (!jobs.contains(job)) return false;
  if (!problem.empty()) {
    if (!retry_.pending()) retry_.after(2s, [this] { write_refused(); });
    return false;
  }
  for (JobChange& change : std::exchange(unwritten_[job], {}))
    FakeJobStore::add(job, std::move(change));
  return true;
}

void LaggingJobStore::write_refused() {
  thread_.post([this] {
    for (const auto& [job, changes] : unwritten_) write_changes(job);
  });
}

void LaggingJobStore::sync(Apid job, Storage::Saved saved) {
  thread_.post([this, job, saved = std::move(saved)] {
    const std::string trouble = write_changes(job) ? "" : "the job's file cannot be written";
    if (saved) daemon_.post([saved, trouble] { saved(trouble); });
  });
}

void LaggingJobStore::add(Apid job, JobChange change) {
  change.tasks.false_starts = 0;
  thread_.post([this, job, change = std::move(change)] {
    unwritten_[job].push_back(change);
    write_changes(job);
  });
}

void LaggingJobStore::close(Apid job, bool keeps_spec) {
  thread_.post([this, job, keeps_spec] {
    if (write_changes(job)) FakeJobStore::close(job, keeps_spec);
  });
}

kernel::ProcessId LaggingJobStore::start_runner(const protocol::RunnerOrder& order) {
  open_notes(order.task.job);
  daemon_.crash_point();
  const kernel::ProcessId runner = FakeJobStore::start_runner(order);
  on_runner(runners.back());
  return runner;
}

kernel::Descriptor LaggingJobStore::open_notes(Apid job) const {
  if (!jobs.contains(job)) throw Error("job {} has no files", job);
  if (read_only && !problem.empty()) throw Error("{}", problem);
  return {};
}

bool LaggingJobStore::add_note(Apid job, protocol::RunNote note) {
  // Runners set room aside for the notes of their ends.
  if (!problem.empty() && (read_only || !note.status)) return false;
  jobs.at(job).notes.push_back(std::move(note));
  return true;
}

}  // namespace psched::daemon::simulation
