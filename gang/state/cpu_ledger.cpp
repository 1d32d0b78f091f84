#include "gang/state/cpu_ledger.h"

#include <algorithm>

namespace psched::gang {
namespace {

// Of `cpus`, the set is to have just those that pass the test.
void mark(CpuSet& set, const CpuSet& cpus, const auto& test) {
  if (!cpus.empty()) (set -= cpus) |= cpus.where(test);
}

}  // namespace

CpuLedger::CpuLedger(const Machine& machine, const Site& site)
    : machine_(machine), site_(site), by_cpu_(machine.cpu_limit()), idle_(machine.cpus()) {
  refresh();
}

void CpuLedger::refresh() { classify_by_slots(machine_.cpus()); }

void CpuLedger::set_outside(const std::map<Cpu, double>& load) {
  constexpr double kDisturbing = 0.25;
  disturbed_ = {};
  for (const Cpu cpu : machine_.cpus()) {
    const auto found = load.find(cpu);
    by_cpu_[cpu].outside = found == load.end() ? 0 : std::clamp(found->second, 0.0, 1.0);
    if (by_cpu_[cpu].outside >= kDisturbing) disturbed_.insert(cpu);
  }
}

void CpuLedger::replace(const CpuUse& old, const CpuUse& use) {
  const CpuSet none;
  recount(&Counts::preempted, old.preempted ? old.slots : none, use.preempted ? use.slots : none);
  mark(idle_, recount(&Counts::busy, old.busy, use.busy),
       [&](Cpu cpu) { return by_cpu_[cpu].busy == 0; });
  const CpuSet exclusive = recount(&Counts::exclusive, old.exclusive, use.exclusive);
  mark(exclusive_, exclusive, [&](Cpu cpu) { return by_cpu_[cpu].exclusive > 0; });
  classify_by_slots(recount(&Counts::slots, old.slots, use.slots) | exclusive);
}

CpuSet CpuLedger::recount(int Counts::*count, const CpuSet& before, const CpuSet& after) {
  if (before == after) return {};
  const CpuSet left = before - after;
  const CpuSet taken = after - before;
  for (const Cpu cpu : left) --(by_cpu_[cpu].*count);
  for (const Cpu cpu : taken) ++(by_cpu_[cpu].*count);
  return left | taken;
}

void CpuLedger::classify_by_slots(const CpuSet& cpus) {
  mark(open_, cpus, [&](Cpu cpu) { return free_slots(cpu) > 0 && by_cpu_[cpu].exclusive == 0; });
  mark(unoccupied_, cpus,
       [&](Cpu cpu) { return by_cpu_[cpu].slots == 0 && by_cpu_[cpu].exclusive == 0; });
}

}  // namespace psched::gang
