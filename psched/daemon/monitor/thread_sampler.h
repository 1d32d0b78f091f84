// Follows the most active threads of one gang from look to look. The cost of a look is bounded
// however many threads there are, and the others are searched only for CPU time that these miss.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "kernel_iface/apteam.h"
#include "kernel_iface/thread_counters.h"
#include "psched/daemon/monitor/activity_estimator.h"

namespace psched::daemon {

class ThreadSampler {
 public:
  // While the gang is thawed. Both numbers are the whole gang's, since the last call.
  ThreadSample read(const kernel::Apteam& team, Duration cpu_time, unsigned freezes, Time now);
  // A gang that takes turns has no rival to yield to, so only a freeze can show that it would.
  void look_while_frozen();

 private:
  using ThreadId = std::pair<pid_t, pid_t>;  // Its process, and itself.
  struct Followed {
    kernel::ThreadCounters counters;
    Duration stretch{};  // The CPU time that it has had since it last blocked.
    Time last_active;
    // It is taken to wait by yielding until it has had this much more of a CPU that others want.
    Duration yields_for{};

    void note_yields(pid_t thread, Duration ran, Duration queued);
  };
  struct SharedMemory {
    std::set<std::string> objects;
    Time first_read;
    Time stale_at;
  };

  void reread(unsigned freezes, Time now, ThreadSample& sample);
  std::vector<ThreadId> next_to_search(const kernel::Apteam& team);
  void search(const kernel::Apteam& team, Time now, ThreadSample& sample);
  bool make_room(Time now);
  Duration longest_joint_stretch(Time now);
  bool share_memory(pid_t one, pid_t other, Time now);
  const std::set<std::string>& shared_memory(pid_t pid, Time now);

  std::map<ThreadId, Followed> followed_;
  std::set<ThreadId> searched_;  // Since the search last came round.
  std::size_t threads_ = 0;
  Duration unexplained_{};
  unsigned looks_ = 0;
  std::map<pid_t, SharedMemory> shared_;
};

}  // namespace psched::daemon
