// An apteam's group, or the one that holds them all, under cgroup v2's memory controller.
#pragma once

#include "config/units.h"
#include "kernel_iface/cgroup.h"

namespace psched::kernel {

class MemoryControl {
 public:
  explicit MemoryControl(Cgroup group) : group_(std::move(group)) {}

  // Past this the kernel kills the whole apteam, or else its largest process. It also locks it in,
  // or it would only swap.
  void limit(Bytes most, bool kills_whole) const;
  bool killed_at_limit() const;
  // For whatever limit, the machine's own too.
  bool lost_a_process() const;
  // Has the kernel slow its members down before they take the machine's last `reserve`, though not
  // below `promised` while there is that much. It blocks while their cache is given up.
  void leave_free(Bytes reserve, Bytes promised) const;
  // Each polls with POLLPRI: when the group meets a limit, until it is read; and when its members
  // stall for memory. The second is empty if the kernel does not measure that.
  Descriptor open_events() const;
  Descriptor open_pressure() const;
  bool measures_pressure() const { return !group_.read("memory.pressure").empty(); }
  // While it is locked in, none of its pages go to swap.
  void lock_in(bool locked) const;
  bool can_page_out() const { return group_.has("memory.reclaim"); }
  // Blocks until about so much has gone to swap, or nothing more will.
  void page_out(Bytes amount) const;

  // Anonymous and shared memory, swapped out too, and files that it has written to /dev/shm.
  Bytes held() const;
  Bytes resident() const;
  Bytes swapped() const;
  // Without the pages that have come back, and still have their copy there.
  Bytes only_in_swap() const;

 private:
  Cgroup group_;
};

}  // namespace psched::kernel
