// A group under the CPU controller, of either version. Unlike a freeze, these writes wake
// no thread and do not wait for a process that is joining a group. They fail only once it is gone.
#pragma once

#include "kernel_iface/cgroup.h"

namespace psched::kernel {

class CpuControl {
 public:
  static constexpr unsigned kDefaultWeight = 100;
  static constexpr unsigned kHeaviest = 10'000;

  explicit CpuControl(Cgroup group) : group_(std::move(group)) {}

  // Linux has had idle groups since 5.15.
  bool can_be_idle() const { return group_.has("cpu.idle"); }
  // It gets only the time that its siblings leave.
  void make_idle() const;
  // Ends that, too.
  void set_weight(unsigned weight) const;
  // Ends that, and leaves alone the weight of a group that was not idle.
  void wake() const;

 private:
  Cgroup group_;
};

}  // namespace psched::kernel
