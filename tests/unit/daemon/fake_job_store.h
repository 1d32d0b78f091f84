#pragma once

#include "fake_kernel.h"
#include "psched/daemon/jobs/job_store.h"

namespace psched::daemon {

class FakeJobStore : public JobStore {
 public:
  struct Stored {
    JobRecord record;
    std::vector<JobChange> changes;
    std::vector<protocol::RunNote> notes;
  };
  struct Runner {
    protocol::RunnerOrder order;
    pid_t pid = 0;
  };

  FakeJobStore(Loop& loop, FakeKernel& kernel) : loop_(loop), kernel_(kernel) {}

  std::vector<Job> load() override {
    std::vector<Job> loaded;
    for (const auto& [id, stored] : jobs) {
      loaded.emplace_back(stored.record);
      for (const JobChange& change : stored.changes) loaded.back().apply(change);
    }
    return loaded;
  }
  Apid last_id() const override { return last_shared_id; }
  void create(const JobRecord& record, std::string /*spec*/, Storage::Saved saved) override {
    if (problem.empty()) jobs[record.id] = {record};
    sync(record.id, saved);
  }
  void sync(Apid /*job*/, Storage::Saved saved) override {
    if (saved) loop_.post([this, saved] { saved(problem); });
  }
  void add(Apid job, JobChange change) override {
    if (problem.empty()) jobs.at(job).changes.push_back(change);
  }
  void close(Apid job, bool /*keeps_spec*/) override {
    if (problem.empty()) jobs.at(job).notes.clear();
  }
  void close_slot(Apid /*job*/, Apid slot) override { slot_notes.erase(slot); }
  void read(std::vector<TaskSet> wanted, std::function<void(const Tasks&)> then) override {
    Tasks found;
    for (const TaskSet& tasks : wanted) {
      if (!jobs.contains(tasks.job)) continue;
      for (const JobChange& change : jobs.at(tasks.job).changes) {
        for (const auto& [first, last] : change.ranges) {
          for (unsigned at = first; at <= last; ++at) found[{tasks.job, at}] = change.tasks;
        }
      }
    }
    loop_.post([then, found] { then(found); });
  }
  void erase(Apid job) override { jobs.erase(job); }

  kernel::Identity identity_of(const Peer& peer) const override { return {peer.uid, peer.groups}; }
  kernel::ProcessId start_runner(const protocol::RunnerOrder& order) override {
    runners.push_back({order, kernel_.spawn(order.owner.uid)});
    return kernel_.stat(runners.back().pid).value().id;
  }
  kernel::Descriptor open_notes(Apid /*job*/) const override { return {}; }
  std::vector<protocol::RunNote> notes(Apid job, std::optional<Apid> run) const override {
    std::vector<protocol::RunNote> found = jobs.at(job).notes;
    std::erase_if(found, [&](const protocol::RunNote& note) { return run && note.apid != run; });
    return found;
  }
  std::vector<protocol::RunNote> notes_of_slot(Apid /*job*/, Apid slot) const override {
    return slot_notes.at(slot);
  }

  std::map<Apid, Stored> jobs;
  std::map<Apid, std::vector<protocol::RunNote>> slot_notes;
  std::vector<Runner> runners;  // All that were ever started.
  Apid last_shared_id{};
  std::string problem;  // While there is one, nothing is written.

 private:
  Loop& loop_;
  FakeKernel& kernel_;
};

}  // namespace psched::daemon
