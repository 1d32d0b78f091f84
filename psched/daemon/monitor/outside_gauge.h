// What the machine does beyond what our applications do. The load is read at the watchdog's beat,
// so that an idle daemon wakes for nothing else.
#pragma once

#include <map>
#include <optional>

#include "gang/api/request.h"
#include "kernel_iface/usage.h"

namespace psched::daemon {

struct OutsideMemory {
  gang::MemoryUse use;
  Bytes usable_swap = 0;  // By our applications.
};

class OutsideGauge {
 public:
  // Sets aside the CPU time that an application has used on these CPUs since it was last counted.
  void count(const CpuSet& cpus, Duration used);
  // Each gives none unless it has changed enough to matter. `ours` is resident, and `our_swap` not.
  std::optional<std::map<Cpu, double>> read_load(Time now);
  std::optional<OutsideMemory> take_memory(const kernel::MachineMemory& machine,
                                           const gang::MemoryUse& ours, Bytes our_swap);
  double total() const;

 private:
  std::map<Cpu, double> cpu_shares(Time now);

  std::map<Cpu, double> our_seconds_;
  std::map<Cpu, Duration> busy_;
  Time read_at_;
  std::map<Cpu, double> reported_load_;
  OutsideMemory reported_memory_;
};

}  // namespace psched::daemon
