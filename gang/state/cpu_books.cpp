#include "gang/state/cpu_books.h"

namespace psched::gang {

CpuBooks::CpuBooks(const Machine& machine, const Site& site)
    : machine_(machine), site_(site), lines_(machine.cpu_limit()) {
  refresh();
}

void CpuBooks::refresh() {
  for (const Cpu cpu : machine_.cpus()) classify(cpu);
}

void CpuBooks::set_outside(const std::map<Cpu, double>& load) {
  constexpr double kDisturbing = 0.25;
  disturbed_ = {};
  for (const Cpu cpu : machine_.cpus()) {
    const auto found = load.find(cpu);
    lines_[cpu].outside = found == load.end() ? 0 : std::clamp(found->second, 0.0, 1.0);
    if (lines_[cpu].outside >= kDisturbing) disturbed_.insert(cpu);
  }
}

void CpuBooks::enter(const CpuEntry& entry, int sign) {
  for (const Cpu cpu : entry.slots) {
    lines_[cpu].slots += sign;
    if (entry.lent_out) lines_[cpu].lent_out += sign;
  }
  for (const Cpu cpu : entry.busy) lines_[cpu].busy += sign;
  for (const Cpu cpu : entry.exclusive) lines_[cpu].exclusive += sign;
  for (const Cpu cpu : entry.slots | entry.busy | entry.exclusive) classify(cpu);
}

void CpuBooks::classify(Cpu cpu) {
  const auto mark = [&](CpuSet& set, bool member) {
    if (set.contains(cpu) != member) member ? set.insert(cpu) : set.erase(cpu);
  };
  const Line& line = lines_[cpu];
  mark(open_, free_slots(cpu) > 0 && line.exclusive == 0);
  mark(unheld_, line.slots == 0 && line.exclusive == 0);
  mark(idle_, line.busy == 0);
  mark(exclusive_, line.exclusive > 0);
}

}  // namespace psched::gang
