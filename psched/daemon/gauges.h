// The measurements that the monitor takes of one gang. Each remembers what it
// needs from one reading to the next.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "gang/api/scheduler.h"
#include "psched/daemon/gang.h"
#include "psched/protocol/records.h"

namespace psched::daemon {

// What there is to know of a gang in order to measure it.
struct Subject {
  GangPtr gang;
  gang::Places places;
  std::vector<pid_t> pids;
  std::vector<Bytes> claims;  // -m, by PE; zero for none.
  std::optional<protocol::ProcessLimit> resident_limit;
  protocol::ProcessLimits limits;  // Its shepherd should have set these, but is the user's own.
  // Its first places, if its runtime may still pin new threads to them.
  gang::Places haunts;
  unsigned migrations = 0;

  bool limited() const;
};

// Tells a gang that is waiting for something from one that wants its CPUs.
class SleepGauge {
 public:
  bool read(const Gang& gang, Time now);

 private:
  std::optional<Duration> in_slices_;
  Duration cpu_time_{};
  int quiet_readings_ = 0;
};

struct MemoryReading {
  gang::MemoryUse use;
  Bytes resident = 0;
  std::optional<double> local_share;
  unsigned migrations = 0;  // A reading from before the last move is out of date.
  std::string breach;       // Names the limit that it has broken, if any.
};

class MemoryGauge {
 public:
  MemoryReading read(const Subject& subject, bool several_numa_nodes, Time now);

 private:
  void survey(const Subject& subject, const std::vector<kernel::Member>& members, Bytes counted,
              bool several_numa_nodes);

  // Walking the page tables is costly, so its results are kept as proportions between walks.
  Time next_survey_;
  double once_counted_ = 1;  // The part of a cheap reading that is not counted twice.
  std::map<NumaId, double> spread_;
  std::optional<double> local_share_;
};

}  // namespace psched::daemon
