// Every job that the daemon knows, ended ones too. All changes to them go through here, and so to
// the store.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "config/settings.h"
#include "psched/daemon/jobs/job_store.h"

namespace psched::daemon {

class JobTable {
 public:
  // With the job whose hold or tasks have changed, and which tasks.
  using Observer = std::function<void(const Job&, const Positions&)>;

  JobTable(const Settings& settings, JobStore& store) : settings_(settings), store_(store) {}

  const std::map<Apid, Job>& all() const { return jobs_; }
  unsigned count_unfinished() const;
  const Job* find(Apid id) const;
  Job* find(Apid id);
  // Also by the number of one of its tasks.
  const Job* owner_of(Apid id) const;
  // Throws a Rejection if it names no task.
  TaskSet select(const protocol::TaskRef& tasks) const;

  // The memory that they take. Throws as select() does, or if they name too many tasks.
  Bytes weigh(const std::vector<protocol::Dependency>& dependencies) const;

  // Forgets its owner's oldest ended jobs as needed, and throws a Rejection if that is not enough.
  void make_room_for(const Job& job);
  // It is in the store already, or on its way there.
  Job& add(Job job);
  void forget_ended_before(WallTime when);
  // Others wait for it, so it must not be forgotten. The calls are counted.
  void pin(Apid id, bool on);

  using Edit = std::function<void(TaskRecord&)>;
  // The first passes over the tasks that have ended, and the second over all others.
  void update(Job& job, const Positions& positions, const Edit& edit);
  void reopen(Job& job, const Positions& positions, const Edit& edit);
  void amend(Job& job, JobRecord record);
  // A new step is left out if its job, or its owner, has too many.
  void note_step(Job& job, unsigned position, protocol::StepStatus step);
  void hold(Job& job, bool on, bool imposed);
  void observe(Observer observer) { observers_.push_back(std::move(observer)); }

 private:
  // One user's.
  struct Holdings {
    std::size_t unfinished = 0;
    std::set<Apid> ended;
    std::size_t tasks = 0;
    Bytes size = 0;
  };

  void forget(Apid id);
  void change(Job& job, const Positions& positions, bool of_ended, const Edit& edit);
  void apply(Job& job, JobChange change);
  void tell_observers(const Job& job, const Positions& changed) const;

  const Settings& settings_;
  JobStore& store_;
  std::map<Apid, Job> jobs_;
  std::map<UserId, Holdings> holdings_;
  std::multiset<Apid> pinned_;
  std::vector<Observer> observers_;
};

}  // namespace psched::daemon
