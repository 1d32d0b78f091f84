#include "gang/state/cpu_ledger.h"

#include <algorithm>

namespace psched::gang {

CpuLedger::CpuLedger(const Machine& machine, const Site& site)
    : machine_(machine), site_(site), by_cpu_(machine.cpu_limit()) {
  refresh();
}

void CpuLedger::refresh() {
  for (const Cpu cpu : machine_.cpus()) classify(cpu);
}

void CpuLedger::set_outside(const std::map<Cpu, double>& load) {
  constexpr double kDisturbing = 0.25;
  disturbed_ = {};
  for (const Cpu cpu : machine_.cpus()) {
    const auto found = load.find(cpu);
    by_cpu_[cpu].outside = found == load.end() ? 0 : std::clamp(found->second, 0.0, 1.0);
    if (by_cpu_[cpu].outside >= kDisturbing) disturbed_.insert(cpu);
  }
}

void CpuLedger::count(const CpuUse& use, int sign) {
  for (const Cpu cpu : use.slots) {
    by_cpu_[cpu].slots += sign;
    if (use.preempted) by_cpu_[cpu].preempted += sign;
  }
  for (const Cpu cpu : use.busy) by_cpu_[cpu].busy += sign;
  for (const Cpu cpu : use.exclusive) by_cpu_[cpu].exclusive += sign;
  for (const Cpu cpu : use.slots | use.busy | use.exclusive) classify(cpu);
}

void CpuLedger::classify(Cpu cpu) {
  const auto mark = [&](CpuSet& set, bool member) {
    if (set.contains(cpu) != member) member ? set.insert(cpu) : set.erase(cpu);
  };
  const Counts& counts = by_cpu_[cpu];
  mark(open_, free_slots(cpu) > 0 && counts.exclusive == 0);
  mark(unoccupied_, counts.slots == 0 && counts.exclusive == 0);
  mark(idle_, counts.busy == 0);
  mark(exclusive_, counts.exclusive > 0);
}

}  // namespace psched::gang
