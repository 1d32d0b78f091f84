// The thread that measures which gangs are asleep, and what memory and CPU time they use. It keeps
// to a few per cent of one CPU, however many gangs there are.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "config/hardware.h"
#include "psched/daemon/monitor/gauges.h"
#include "psched/daemon/runtime/event_loop.h"

namespace psched::daemon {

class MonitorThread final : public Monitor {
 public:
  MonitorThread(Loop& control, const Hardware& hardware);
  ~MonitorThread() override { worker_.finish(); }

  void on_measurements(std::function<void(const Measurements&)> report) override {
    report_ = std::move(report);
  }
  void watch(MonitoredGang target) override;
  void forget(Apid apid) override;
  void set_contended(std::set<Apid> gangs) override;

 private:
  struct Watched {
    MonitoredGang target;
    SleepGauge sleep;
    bool asleep = false;
    MemoryGauge memory;
    Time next_reading;
    Time next_report;
  };

  void look();
  Time look_at(Watched& watched, Time now, Measurements& measurements);
  void look_by(Time when);

  Loop& control_;
  const bool several_numa_nodes_;
  std::function<void(const Measurements&)> report_;  // The control thread's own.

  Worker worker_{"monitor"};
  // The worker's own.
  Timer timer_{worker_.loop()};
  Time next_look_ = Time::max();
  Time earliest_look_;
  std::map<Apid, Watched> watched_;
  std::set<Apid> contended_;
};

}  // namespace psched::daemon
