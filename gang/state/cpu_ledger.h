// How much is on each CPU. A CPU has as many slots as its oversubscription factor, and each
// application or reservation that occupies it takes one.
#pragma once

#include <map>
#include <vector>

#include "gang/topology/site.h"

namespace psched::gang {

// What one application or reservation has.
struct CpuUse {
  CpuSet slots;
  CpuSet busy;             // Where it wants to run now.
  CpuSet exclusive;        // Where nothing else may be placed.
  bool preempted = false;  // Its slots are kept for it, but its preemptors are using them.

  bool operator==(const CpuUse&) const = default;
};

class CpuLedger {
 public:
  CpuLedger(const Machine& machine, const Site& site);

  void add(const CpuUse& use) { replace({}, use); }
  void remove(const CpuUse& use) { replace(use, {}); }
  void replace(const CpuUse& old, const CpuUse& use);
  // After the factors have changed.
  void refresh();
  void set_outside(const std::map<Cpu, double>& load);

  // Below zero where a lowered factor or a preemption has left too many.
  int free_slots(Cpu cpu) const {
    return static_cast<int>(site_.partition_of(cpu).cpu_factor) - by_cpu_[cpu].slots;
  }
  // The same, if preempted applications did not get theirs back.
  int vacant_slots(Cpu cpu) const { return free_slots(cpu) + by_cpu_[cpu].preempted; }
  int occupants(Cpu cpu) const { return by_cpu_[cpu].slots; }
  int busy(Cpu cpu) const { return by_cpu_[cpu].busy; }
  double outside(Cpu cpu) const { return by_cpu_[cpu].outside; }

  const CpuSet& open() const { return open_; }              // With a free slot, and not exclusive.
  const CpuSet& unoccupied() const { return unoccupied_; }  // With all slots free.
  const CpuSet& idle() const { return idle_; }              // Where no gang wants to run.
  const CpuSet& exclusive() const { return exclusive_; }
  const CpuSet& disturbed() const { return disturbed_; }  // Largely taken by outside processes.

 private:
  struct Counts {
    int slots = 0;
    int preempted = 0;
    int busy = 0;
    int exclusive = 0;
    double outside = 0;
  };

  // Returns the CPUs whose count has changed.
  CpuSet recount(int Counts::*count, const CpuSet& before, const CpuSet& after);
  void classify_by_slots(const CpuSet& cpus);

  const Machine& machine_;
  const Site& site_;
  std::vector<Counts> by_cpu_;
  CpuSet open_;
  CpuSet unoccupied_;
  CpuSet idle_;
  CpuSet exclusive_;
  CpuSet disturbed_;
};

}  // namespace psched::gang
