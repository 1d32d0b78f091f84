// An apteam's group under cgroup v2's memory controller.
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
  // While it is locked in, none of its pages go to swap.
  void lock_in(bool locked) const;
  // Blocks until about so much has gone to swap, or nothing more will.
  void page_out(Bytes amount) const;

  // Anonymous and shared memory, swapped out too, and files that it has written to /dev/shm.
  Bytes held() const;
  Bytes resident() const;
  Bytes swapped() const;

 private:
  Cgroup group_;
};

}  // namespace psched::kernel
