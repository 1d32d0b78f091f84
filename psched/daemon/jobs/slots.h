// Runs an array's short tasks many to an application, which is then a slot. Its worker leases a few
// tasks at a time and runs them in turn. A lease is on the disk before the worker has it, so none
// of its tasks can run twice. What became of them is in the worker's notes, which need no sync.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "psched/daemon/apps/lifecycle.h"
#include "psched/daemon/jobs/prerequisites.h"
#include "psched/daemon/jobs/run_outcome.h"

namespace psched::daemon {

class Slots {
 public:
  struct Dependencies {
    const Loop& loop;
    const Kernel& kernel;
    JobStore& store;
    gang::Scheduler& scheduler;
    AppTable& apps;
    Lifecycle& lifecycle;
    JobTable& jobs;
    Prerequisites& prerequisites;
    // Whether a waiting task has been posted by itself.
    std::function<bool(const Job&, unsigned position)> has_application;
  };

  explicit Slots(Dependencies dependencies);

  // One of the job's tasks has taken so long.
  void note_run(const Job& job, Duration length);
  // Whether its next application should be a slot.
  bool suit(const Job& job) const;
  // From when it is posted.
  void add(const AppRecord& slot);
  // After adoption: settles the leases of the slots that are gone.
  void restore(Job& job);
  // It has its account.
  void take_result(const AppRecord& slot);

  void handle(const ClientPtr& client, const protocol::Lease& request);

  std::vector<Apid> of(const Job& job) const;
  std::optional<Apid> posted(const Job& job) const;
  // Its first is taken to be the one that runs.
  const Positions& lease_of(const Job& job, Apid slot) const;

 private:
  struct Slot {
    Positions lease;
    bool is_busy = false;  // It has said that the one task that is left takes long.
    bool has_leased = false;
  };
  struct Sweep {
    std::map<Apid, Slot> slots;
    std::optional<Duration> pace;  // What a task has lately taken.
  };

  // Returns the tasks that are left: one, if the worker is still busy with it.
  Positions settle(Job& job, Apid slot, const Positions& lease, const AppRecord* ended,
                   bool is_lost);
  bool must_make_way(const Job& job, const Application& slot) const;
  Positions choose(const Job& job, Apid slot) const;
  void restart_clock(Application& slot, const Job& job, Duration from);

  Dependencies deps_;
  std::map<Apid, Sweep> sweeps_;  // By job.
};

}  // namespace psched::daemon
