// Decides which detached jobs may have tasks posted: those that are not held, whose dependencies
// are met, and whose time has come. What has a dependency that can never be met is cancelled.
#pragma once

#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "psched/daemon/jobs/job_table.h"
#include "psched/daemon/runtime/changes.h"

namespace psched::daemon {

class Prerequisites {
 public:
  struct Wait {
    protocol::JobWait what = protocol::JobWait::nothing;
    std::string reason;
  };

  Prerequisites(Loop& loop, Changes& changes, JobTable& jobs);

  // Once it is stored, and again when its dependencies have changed or it is run anew. Throws if a
  // job that it depends on is missing.
  void admit(const Job& job);
  void dismiss(Apid id);
  // Something is wrong that may pass. It is tried again after a while.
  void pause(const Job& job, std::string reason);
  // The same, for longer each time: trying costs processes, and a disk can stay full for days.
  void back_off(const Job& job, std::string reason);
  void look_again(Apid id);

  // A job that has changed, and has waiting tasks and nothing else to wait for.
  std::optional<Apid> take_ready();
  std::optional<Wait> wait_of(const Job& job) const;
  // Its waiting tasks that have nothing else to wait for.
  PositionSet ready_tasks(const Job& job) const;

 private:
  // What a dependency is next looked at for: a change to one task of a job, the moment when none of
  // its tasks is any longer in a state this early, or its first start.
  using FirstStart = std::monostate;
  using Trigger = std::pair<Apid, std::variant<unsigned, TaskState, FirstStart>>;
  struct Unmet {
    protocol::Dependency dependency;
    TaskSet tasks;
  };
  // A dependency of each task on the other array's task of the same index.
  struct Pairing {
    Apid other{};
    PositionSet unmet;
    Positions changed;  // Of the other's tasks, since they were last looked at. In no order.
  };
  struct Waiting {
    std::vector<Apid> pinned;  // Until it ends, since a restart looks at them all again.
    std::vector<Unmet> unmet;
    std::vector<Pairing> pairings;
    WallTime paused_until;
    Duration pause_length{};
    std::string pause_reason;
  };

  void pause(Apid id, Waiting& waiting, Duration length, std::string reason);
  void fire(const Trigger& trigger);
  bool review(Apid id);
  bool is_settled(Job& job, const Unmet& unmet);
  bool is_settled(Job& job, Pairing& pairing);
  void tell_pairings(const Job& other, const Positions& changed);
  static PositionSet free_to_start(const Job& job, const Waiting& waiting);
  void set_timer();

  Loop& loop_;
  Changes& changes_;
  JobTable& jobs_;
  std::map<Apid, Waiting> waiting_;  // Of the admitted jobs that have not ended.
  std::map<Trigger, std::set<Apid>> dependents_;
  std::set<std::pair<Apid, Apid>> paired_;  // The other array, and the job that waits for it.
  std::set<Apid> changed_;
  std::set<std::pair<WallTime, Apid>> wakeups_;
  Timer timer_;
};

}  // namespace psched::daemon
