// What a gang's processes hold at one moment, and the limit that this breaks, if any.
#pragma once

#include <string>
#include <vector>

#include "kernel_iface/usage.h"
#include "psched/daemon/monitor/monitor.h"

namespace psched::daemon {

struct MemoryCount {
  struct Process {
    kernel::Member member;
    kernel::HeldMemory held;
  };

  std::vector<Process> processes;
  kernel::NamelessFiles files;

  // Never too low, but a shared page is in it once for each process that maps it.
  static MemoryCount rough(const std::vector<kernel::Member>& members, kernel::NamelessFiles files);
  // The same with each page once. It is costly where processes may share any.
  MemoryCount exact() const;

  Bytes in_files() const;
  Bytes total() const;
  // A sentence that names the limit; empty if it keeps them all.
  std::string violation(const MonitoredGang& target) const;
  // For the limits that do not end the whole gang.
  std::optional<Victim> victim(const MonitoredGang& target) const;
  bool breaks_limit(const MonitoredGang& target) const {
    return !violation(target).empty() || victim(target);
  }
};

}  // namespace psched::daemon
