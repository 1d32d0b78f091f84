#include "psched/daemon/monitor/outside_gauge.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace psched::daemon {

void OutsideGauge::count(const CpuSet& cpus, Duration used) {
  for (const Cpu cpu : cpus) our_seconds_[cpu] += to_seconds(used) / cpus.size();
}

std::optional<std::map<Cpu, double>> OutsideGauge::read_load(Time now) {
  std::map<Cpu, double> shares = cpu_shares(now);
  if (shares == reported_load_) return std::nullopt;
  return reported_load_ = std::move(shares);
}

// Where our pages lie is an estimate, so here too one node's excess may be another's shortfall.
std::optional<OutsideMemory> OutsideGauge::take_memory(const kernel::MachineMemory& machine,
                                                       const gang::MemoryUse& ours,
                                                       Bytes our_swap) {
  std::map<NumaId, double> others;
  double excess = 1;
  double net = 0;
  for (const auto& [node, used] : machine.in_use) {
    const double other =
        static_cast<double>(used) - static_cast<double>(ours.contains(node) ? ours.at(node) : 0);
    net += other;
    excess += others[node] = std::max(other, 0.0);
  }
  const auto differ = [](Bytes left, Bytes right) {
    return std::max(left, right) - std::min(left, right) > 8 * kMiB;
  };
  OutsideMemory outside{.usable_swap = machine.free_swap + our_swap};
  bool changed = differ(outside.usable_swap, reported_memory_.usable_swap);
  for (const auto& [node, other] : others) {
    outside.use[node] = static_cast<Bytes>(other * std::max(net, 0.0) / excess);
    changed |= differ(outside.use[node], reported_memory_.use[node]);
  }
  if (!changed) return std::nullopt;
  return reported_memory_ = std::move(outside);
}

double OutsideGauge::total() const {
  double load = 0;
  for (const auto& [cpu, share] : reported_load_) load += share;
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
