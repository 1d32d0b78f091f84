// Takes a cgroup off the CPUs without cutting short a core dump in it.
//
// Linux abandons a dump when its process is frozen, but discards SIGSTOP for one that dumps. So
// while a member dumps core, the others are stopped by signal and the group is left thawed. The
// dumping process never runs its program again. SIGCONT can undo a stop, though, and dumps can be
// started in a loop, so what all this costs others is measured and limited.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "kernel_iface/cgroup.h"
#include "kernel_iface/process.h"

namespace psched::kernel {

class CoreDumps {
 public:
  explicit CoreDumps(Cgroup group);

  // At the end of a turn. True if it has stopped the members; if not, the group is to be frozen.
  bool stop_others();
  bool has_stopped_others() const { return stopping_; }
  // While it has. Returns how soon to call again, or none if the group is now to be frozen.
  std::optional<Duration> review();
  // Continues those that it stopped, or that a daemon before this one did.
  void continue_others();

 private:
  // CPU time that may be used out of turn. It accrues at one part in `parts` of the time that
  // passes.
  class Allowance {
   public:
    explicit Allowance(int parts);
    void spend(Duration amount);
    bool overdrawn() const;

   private:
    int parts_;
    Time empty_at_;
  };

  struct Member {
    ProcessId id;
    bool stopped_by_us = false;
    bool dumping = false;
    std::vector<pid_t> demoted_threads;
    std::optional<Duration> cpu_time;  // At the last review.
  };

  bool admit(const std::vector<pid_t>& dumping, const std::vector<pid_t>& all);
  Member& stop(pid_t pid);
  static void demote(Member& member);
  bool review_member(pid_t pid);

  Cgroup group_;
  bool left_stopped_;  // By another daemon.
  bool stopping_ = false;
  std::map<pid_t, Member> members_;

  // Our own work, and whatever members that should be stopped have run.
  Allowance overhead_{33};
  Allowance dumping_{100};
  // Sorted. Alive when dumping_ last had credit; each may finish a dump although it has none.
  std::vector<pid_t> admitted_;
  Time admitted_at_;
  Time last_review_;
};

}  // namespace psched::kernel
