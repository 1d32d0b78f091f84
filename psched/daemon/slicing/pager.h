// Under cgroup v2's memory controller: locks the running gangs' memory in, and pages the parked
// ones out. Those that only wait their turn go out when those that run now or next need the room.
#pragma once

#include <vector>

#include "psched/daemon/runtime/event_loop.h"
#include "psched/daemon/slicing/gang.h"

namespace psched::daemon {

class Pager {
 public:
  struct Member {
    GangPtr gang;
    Bytes claim = 0;
    bool running = false;
    bool runs_next = false;
    bool locked = false;
    bool parked = false;

    bool operator==(const Member&) const = default;
  };

  ~Pager() { worker_.finish(); }

  // From the control thread, whenever the gangs or their turns may have changed.
  void follow(std::vector<Member> members);

 private:
  void lock_running() const;
  void make_room();
  Bytes shortfall() const;

  std::vector<Member> sent_;
  Worker worker_{"pager"};
  // The worker's own.
  std::vector<Member> members_;
  Timer next_step_{worker_.loop()};
};

}  // namespace psched::daemon
