#include "kernel_iface/cpu_control.h"

#include <algorithm>

#include "kernel_iface/kernel_text.h"

namespace psched::kernel {

void CpuControl::make_idle() const { group_.try_write("cpu.idle", "1"); }

void CpuControl::set_weight(unsigned weight) const {
  constexpr unsigned kHeaviest = 10'000;
  constexpr unsigned kDefaultShares = 1024;
  group_.try_write("cpu.idle", "0");
  weight = std::clamp(weight, 1U, kHeaviest);
  if (group_.try_write("cpu.weight", std::to_string(weight))) return;
  group_.try_write("cpu.shares", std::to_string(weight * kDefaultShares / kDefaultWeight));
}

bool CpuControl::has_legacy_quota() const {
  return leading_number<std::int64_t>(group_.read("cpu.cfs_quota_us")) > 0;
}

}  // namespace psched::kernel
