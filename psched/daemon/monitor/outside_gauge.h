// What the machine does beyond what our applications do. It is read at the watchdog's beat, so that
// an idle daemon wakes for nothing else.
#pragma once

#include <map>
#include <optional>

#include "gang/api/scheduler.h"

namespace psched::daemon {

class OutsideGauge {
 public:
  // Sets aside the CPU time that an application has used on these CPUs since it was last counted.
  void count(const CpuSet& cpus, Duration used);
  // None unless it has changed enough to matter.
  std::optional<gang::OutsideLoad> read(const gang::MemoryUse& ours, Time now);
  double total() const;

 private:
  std::map<Cpu, double> cpu_shares(Time now);

  std::map<Cpu, double> our_seconds_;
  std::map<Cpu, Duration> busy_;
  Time read_at_;
  gang::OutsideLoad reported_;
};

}  // namespace psched::daemon
