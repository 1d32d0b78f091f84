#include "kernel_iface/cpu_control.h"

#include <algorithm>

namespace psched::kernel {

// Without idle groups, the least weight stands in: 1 of v2's, or 2 of v1's shares.
void CpuControl::make_idle() const {
  if (!group_.try_write("cpu.idle", "1") && !group_.try_write("cpu.weight", "1"))
    group_.try_write("cpu.shares", "2");
}

void CpuControl::set_weight(unsigned weight) const {
  constexpr unsigned kDefaultShares = 1024;
  const unsigned lightest = group_.try_write("cpu.idle", "0") ? 1 : 2;
  weight = std::clamp(weight, lightest, kHeaviest);
  if (group_.try_write("cpu.weight", std::to_string(weight))) return;
  group_.try_write("cpu.shares", std::to_string(weight * kDefaultShares / kDefaultWeight));
}

void CpuControl::wake() const {
  if (group_.try_write("cpu.idle", "0")) return;
  if (group_.read("cpu.weight") == "1" || group_.read("cpu.shares") == "2")
    set_weight(kDefaultWeight);
}

}  // namespace psched::kernel
