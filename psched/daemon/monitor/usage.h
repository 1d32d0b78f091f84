// What each application has been measured to use, and what that leaves to processes outside psched.
#pragma once

#include <map>
#include <optional>

#include "psched/daemon/apps/app_table.h"
#include "psched/daemon/monitor/monitor.h"
#include "psched/daemon/monitor/outside_gauge.h"
#include "psched/daemon/monitor/user_accounts.h"
#include "psched/daemon/slicing/slice_log.h"

namespace psched::daemon {

class UsageTable {
 public:
  struct Measured {
    UserId uid = 0;
    bool asleep = false;
    std::optional<double> load;  // As in gang::Activity.
    MemoryReading memory;
    Duration cpu_time{};
    // Of its CPUs' time, over the last second or so.
    std::optional<double> share;
    std::optional<std::pair<Time, Duration>> share_taken;  // When, and at what CPU time.
  };

  UsageTable(const Hardware& hardware, Loop& loop, Monitor& monitor, SliceLog& slices,
             AppTable& apps, UserAccounts& accounts);

  // Has the monitor and the log of slices follow it. Again after a change to its places or pids.
  void measure(const Application& app);
  void end_slices(Apid apid) { slices_.forget(apid, loop_.now()); }
  void stop_measuring(Apid apid) { monitor_.forget(apid); }

  // All zero until it has been measured.
  const Measured& of(Apid apid) const;
  void set_asleep(Apid apid, bool asleep) { measured_[apid].asleep = asleep; }
  void set_load(Apid apid, double load) { measured_[apid].load = load; }
  void set_memory(Apid apid, const MemoryReading& reading) { measured_[apid].memory = reading; }
  // After a move, which measures this itself.
  void set_local_share(Apid apid, double share) { measured_[apid].memory.local_share = share; }
  // `total` is all that its present apteam has used so far.
  void count_cpu_time(const Application& app, Duration total);
  void update_share(const Application& app);

  // Each gives none unless it can be told now, and has changed enough to matter.
  std::optional<std::map<Cpu, double>> read_outside_load();
  std::optional<OutsideMemory> outside_memory(const kernel::MachineMemory& machine);
  // In CPUs, as last read.
  double outside_load() const { return outside_.total(); }

 private:
  bool described_;
  Loop& loop_;
  Monitor& monitor_;
  SliceLog& slices_;
  const AppTable& apps_;
  UserAccounts& accounts_;
  Time up_since_ = loop_.now();
  std::map<Apid, Measured> measured_;
  OutsideGauge outside_;
};

}  // namespace psched::daemon
