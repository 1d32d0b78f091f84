// Whatever measures the gangs, as the control thread sees it: how they use their CPUs, and what
// memory and CPU time they take. MonitorThread is the real one.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "gang/api/request.h"
#include "kernel_iface/usage.h"
#include "psched/daemon/runtime/interface.h"
#include "psched/daemon/slicing/gang.h"
#include "psched/protocol/records.h"

namespace psched::daemon {

// On the memory of a process and its descendants together.
struct StepLimit {
  unsigned step = 0;
  kernel::ProcessId root;
  Bytes memory = 0;
};

// What there is to know of a gang in order to measure it.
struct MonitoredGang {
  GangPtr gang;
  gang::Places places;
  std::vector<pid_t> pids;
  std::vector<Bytes> claims;  // -m, by PE; zero for none.
  bool pools_claims = false;  // Only their sum is a limit, and it costs only the largest process.
  std::vector<StepLimit> step_limits;
  std::optional<protocol::ProcessLimit> resident_limit;
  protocol::ProcessLimits limits;  // Its shepherd should have set these, but is the user's own.
  // Its first places, if its OpenMP runtime may still pin new threads to them.
  gang::Places first_places;
  unsigned migrations = 0;

  bool limited() const;
  bool may_grow() const;
};

// What follows for a gang from having others on its CPUs.
struct Contention {
  bool takes_turns = false;  // Some there do, so a change of phase has to be seen soon.
  bool shares_cpus = false;  // It is charged only for the part of the time that it gets.
  bool sleep_matters = false;

  bool operator==(const Contention&) const = default;
};

// The process that is to go, so that the rest keep within a limit.
struct Victim {
  kernel::ProcessStat process;
  Bytes limit = 0;
  std::optional<unsigned> step;  // If the limit is a step's.
};

struct MemoryReading {
  gang::MemoryUse use;
  Bytes swapped = 0;  // Of that.
  Bytes resident = 0;
  std::optional<double> local_share;
  unsigned migrations = 0;  // A reading from before the last move is out of date.
  std::string violation;    // Names the limit that it has broken, if any.
  std::optional<Victim> victim;

  bool breaks_limit() const { return !violation.empty() || victim; }
};

struct Measurements {
  // These two have only the changes.
  std::map<Apid, bool> asleep;
  std::map<Apid, gang::Activity> activity;
  std::map<Apid, MemoryReading> memory;
  std::map<Apid, Duration> cpu_time;             // Of the same gangs.
  std::vector<Apid> with_strays;                 // They have processes outside their cgroups.
  std::vector<Apid> braked;                      // See Gang::brake().
  std::optional<kernel::MachineMemory> machine;  // If `memory` has all the gangs.
};

class Monitor : public Interface {
 public:
  // `report` runs on the loop.
  virtual void on_measurements(std::function<void(const Measurements&)> report) = 0;
  // Again whenever anything in it changes.
  virtual void watch(MonitoredGang target) = 0;
  virtual void forget(Apid apid) = 0;
  // All are measured whenever the machine's memory has grown by this much.
  virtual void set_growth_step(Bytes step) = 0;
  // The gangs that are left out keep nobody from running, and are looked at seldom.
  virtual void set_contention(std::map<Apid, std::optional<Contention>> changed) = 0;
};

}  // namespace psched::daemon
