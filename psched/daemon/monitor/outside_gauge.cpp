#include "psched/daemon/monitor/outside_gauge.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernel_iface/usage.h"

namespace psched::daemon {

void OutsideGauge::count(const CpuSet& cpus, Duration used) {
  for (const Cpu cpu : cpus) our_seconds_[cpu] += to_seconds(used) / cpus.size();
}

std::optional<gang::OutsideLoad> OutsideGauge::read(const gang::MemoryUse& ours, Time now) {
  gang::OutsideLoad load{.cpus = cpu_shares(now)};
  bool changed = load.cpus != reported_.cpus;
  for (const auto& [node, used] : kernel::memory_in_use()) {
    const auto own = ours.find(node);
    const Bytes others = load.memory[node] =
        used - std::min(used, own == ours.end() ? 0 : own->second);
    const Bytes before = reported_.memory[node];
    changed = changed || std::max(others, before) - std::min(others, before) > 16 * kMiB;
  }
  if (!changed) return std::nullopt;
  return reported_ = std::move(load);
}

double OutsideGauge::total() const {
  double load = 0;
  for (const auto& [cpu, share] : reported_.cpus) load += share;
  return load;
}

// A gang's time is known only as a sum over its CPUs. Where it loads them unevenly, one CPU's
// excess is another's shortfall, so the excesses are scaled down to what the machine has in all.
std::map<Cpu, double> OutsideGauge::cpu_shares(Time now) {
  const std::map<Cpu, Duration> before = std::exchange(busy_, kernel::busy_time());
  std::map<Cpu, double> shares;
  double excess = 0;
  double net = 0;
  for (const auto& [cpu, busy] : busy_) {
    if (!before.contains(cpu)) continue;
    const double other = to_seconds(busy - before.at(cpu)) - our_seconds_[cpu];
    net += other;
    excess += shares[cpu] = std::max(other, 0.0);
  }
  const double span = to_seconds(now - std::exchange(read_at_, now));
  for (auto& [cpu, share] : shares) {
    constexpr double kSteps = 20;  // Coarse, so that noise is no news.
    share = net > 0 ? std::min(1.0, std::round(share * net / excess / span * kSteps) / kSteps) : 0;
  }
  our_seconds_.clear();
  return shares;
}

}  // namespace psched::daemon
