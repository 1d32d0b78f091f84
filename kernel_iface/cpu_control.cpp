#include "kernel_iface/cpu_control.h"

#include <algorithm>

namespace psched::kernel {

void CpuControl::make_idle() const { group_.try_write("cpu.idle", "1"); }

void CpuControl::set_weight(unsigned weight) const {
  constexpr unsigned kDefaultShares = 1024;
  wake();
  weight = std::clamp(weight, 1U, kHeaviest);
  if (group_.try_write("cpu.weight", std::to_string(weight))) return;
  group_.try_write("cpu.shares", std::to_string(weight * kDefaultShares / kDefaultWeight));
}

void CpuControl::wake() const { group_.try_write("cpu.idle", "0"); }

}  // namespace psched::kernel
