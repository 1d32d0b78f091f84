// Who holds each CPU. A CPU has as many slots as its oversubscription factor, and each
// application or reservation on it takes one.
#pragma once

#include <vector>

#include "gang/topology/site.h"

namespace psched::gang {

// One holder's line in the books.
struct CpuEntry {
  CpuSet slots;
  CpuSet busy;            // Where it wants to run now.
  CpuSet exclusive;       // Where nothing else may be placed.
  bool lent_out = false;  // It is preempted: its slots wait for it, but others sit in them.

  bool operator==(const CpuEntry&) const = default;
};

class CpuBooks {
 public:
  CpuBooks(const Machine& machine, const Site& site);

  void add(const CpuEntry& entry) { enter(entry, 1); }
  void remove(const CpuEntry& entry) { enter(entry, -1); }
  // After the factors have changed.
  void refresh();
  void set_outside(const std::map<Cpu, double>& load);

  // Below zero where a lowered factor or a preemption has left too many.
  int free_slots(Cpu cpu) const {
    return static_cast<int>(site_.partition_of(cpu).cpu_factor) - lines_[cpu].slots;
  }
  // The same, if preempted applications did not get theirs back.
  int vacant_slots(Cpu cpu) const { return free_slots(cpu) + lines_[cpu].lent_out; }
  int holders(Cpu cpu) const { return lines_[cpu].slots; }
  int busy(Cpu cpu) const { return lines_[cpu].busy; }
  double outside(Cpu cpu) const { return lines_[cpu].outside; }

  const CpuSet& open() const { return open_; }      // With a free slot, and not exclusive.
  const CpuSet& unheld() const { return unheld_; }  // With all slots free.
  const CpuSet& idle() const { return idle_; }      // Where no gang wants to run.
  const CpuSet& exclusive() const { return exclusive_; }
  const CpuSet& disturbed() const { return disturbed_; }  // Largely taken by outside processes.

 private:
  struct Line {
    int slots = 0;
    int lent_out = 0;
    int busy = 0;
    int exclusive = 0;
    double outside = 0;
  };

  void enter(const CpuEntry& entry, int sign);
  void classify(Cpu cpu);

  const Machine& machine_;
  const Site& site_;
  std::vector<Line> lines_;
  CpuSet open_;
  CpuSet unheld_;
  CpuSet idle_;
  CpuSet exclusive_;
  CpuSet disturbed_;
};

}  // namespace psched::gang
