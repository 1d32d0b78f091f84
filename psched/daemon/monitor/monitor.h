// Whatever measures the gangs, as the control thread sees it: which are asleep, and what memory and
// CPU time they use. MonitorThread is the real one.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "gang/api/request.h"
#include "psched/daemon/runtime/interface.h"
#include "psched/daemon/slicing/gang.h"
#include "psched/protocol/records.h"

namespace psched::daemon {

// What there is to know of a gang in order to measure it.
struct MonitoredGang {
  GangPtr gang;
  gang::Places places;
  std::vector<pid_t> pids;
  std::vector<Bytes> claims;  // -m, by PE; zero for none.
  std::optional<protocol::ProcessLimit> resident_limit;
  protocol::ProcessLimits limits;  // Its shepherd should have set these, but is the user's own.
  // Its first places, if its OpenMP runtime may still pin new threads to them.
  gang::Places first_places;
  unsigned migrations = 0;

  bool limited() const;
};

struct MemoryReading {
  gang::MemoryUse use;
  Bytes resident = 0;
  std::optional<double> local_share;
  unsigned migrations = 0;  // A reading from before the last move is out of date.
  std::string violation;    // SystemDirectory the limit that it has broken, if any.
};

struct Measurements {
  std::map<Apid, bool> asleep;  // Only the changes.
  std::map<Apid, MemoryReading> memory;
  std::map<Apid, Duration> cpu_time;  // Of the same gangs.
};

class Monitor : public Interface {
 public:
  // `report` runs on the loop.
  virtual void on_measurements(std::function<void(const Measurements&)> report) = 0;
  // Again whenever anything in it changes.
  virtual void watch(MonitoredGang target) = 0;
  virtual void forget(Apid apid) = 0;
  // Only these are watched for sleep: the others keep nobody from running.
  virtual void set_contended(std::set<Apid> gangs) = 0;
};

}  // namespace psched::daemon
