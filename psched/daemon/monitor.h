// The thread that measures which gangs are asleep, and what memory and CPU time they use. It keeps
// to a few per cent of one CPU, however many gangs there are.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "config/hardware.h"
#include "psched/daemon/gauges.h"
#include "psched/daemon/loop.h"

namespace psched::daemon {

struct Findings {
  std::map<Apid, bool> asleep;  // Only the changes.
  std::map<Apid, MemoryReading> memory;
  std::map<Apid, Duration> cpu_time;  // Of the same gangs.
};

// The methods are for the control thread, and findings are handed to `report` there.
class Monitor {
 public:
  Monitor(Loop& control, const Hardware& hardware, std::function<void(const Findings&)> report);
  ~Monitor() { worker_.finish(); }

  // Again whenever anything in it changes.
  void watch(Subject subject);
  void forget(Apid apid);
  // Only these are watched for sleep: the others keep nobody from running.
  void set_contended(std::set<Apid> gangs);

 private:
  struct Watched {
    Subject subject;
    SleepGauge sleep;
    bool asleep = false;
    MemoryGauge memory;
    Time next_reading;
    Time next_report;
  };

  void look();
  Time look_at(Watched& watched, Time now, Findings& findings);
  void look_by(Time when);

  Loop& control_;
  const bool several_numa_nodes_;
  const std::function<void(const Findings&)> report_;

  Worker worker_{"monitor"};
  // The worker's own.
  Timer timer_{worker_.loop()};
  Time next_look_ = Time::max();
  Time rested_;
  std::map<Apid, Watched> watched_;
  std::set<Apid> contended_;
};

}  // namespace psched::daemon
