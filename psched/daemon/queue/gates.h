// Decides which detached jobs may have tasks posted: those that are not held, whose dependencies
// are met, and whose time has come. A job whose dependency can never be met is cancelled.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "psched/daemon/queue/job_table.h"
#include "psched/daemon/runtime/changes.h"

namespace psched::daemon {

class Gates {
 public:
  struct Wait {
    protocol::JobWait what = protocol::JobWait::nothing;
    std::string reason;
  };
  // Each array is a stream, and so are a user's single jobs together, under id zero.
  using Stream = std::pair<UserId, Apid>;

  Gates(Loop& loop, Changes& changes, JobTable& jobs);

  static Stream stream_of(const Job& job);

  // Once it is stored. Throws if a job that it depends on is missing.
  void admit(const Job& job);
  // Something is wrong that may pass. It is tried again after a while.
  void pause(const Job& job, std::string reason);
  // The same, for longer each time: trying costs processes, and a disk can stay full for days.
  void back_off(const Job& job, std::string reason);
  // Takes in what has changed since the last call.
  void review();

  // The jobs that have waiting tasks and nothing to wait for. It changes only in review().
  const std::map<Stream, std::set<Apid>>& open() const { return open_; }
  std::optional<Wait> wait_of(const Job& job) const;

 private:
  struct Unmet {
    protocol::Dependency dependency;
    Selection tasks;
  };
  struct Gate {
    Stream stream;
    std::vector<Apid> pinned;  // Until it ends, since a restart looks at them all again.
    std::vector<Unmet> unmet;
    WallTime paused_until;
    Duration pause_length{};
    std::string pause_reason;
  };

  void pause(Apid id, Gate& gate, Duration length, std::string reason);
  void look_again(Apid id);
  void review(Apid id);
  void check_dependencies(Job& job, Gate& gate);
  void drop(Apid id, const Unmet& unmet);
  void set_timer();

  Loop& loop_;
  Changes& changes_;
  JobTable& jobs_;
  std::map<Apid, Gate> gates_;  // Of the admitted jobs that have not ended.
  std::map<Apid, std::multiset<Apid>> dependents_;
  std::set<Apid> changed_;
  std::map<Stream, std::set<Apid>> open_;
  std::set<std::pair<WallTime, Apid>> wakeups_;
  Timer timer_;
};

}  // namespace psched::daemon
