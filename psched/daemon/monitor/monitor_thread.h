// The thread that measures how the gangs use their CPUs, and what memory they take. It keeps
// to a few per cent of one CPU, however many gangs there are, except while memory grows fast.
#pragma once

#include <functional>
#include <map>

#include "config/hardware.h"
#include "psched/daemon/monitor/activity_gauge.h"
#include "psched/daemon/monitor/growth_alarm.h"
#include "psched/daemon/monitor/memory_gauge.h"
#include "psched/daemon/runtime/event_loop.h"

namespace psched::daemon {

class MonitorThread final : public Monitor {
 public:
  MonitorThread(Loop& control, const Hardware& hardware,
                const std::optional<kernel::MemoryControl>& memory);
  ~MonitorThread() override {
    alarm_.finish();
    worker_.finish();
  }

  void on_measurements(std::function<void(const Measurements&)> report) override {
    report_ = std::move(report);
  }
  void watch(MonitoredGang target) override;
  void forget(Apid apid) override;
  void set_growth_step(Bytes step) override { alarm_.set_step(step); }
  void set_contention(std::map<Apid, std::optional<Contention>> changed) override;

 private:
  struct Watched {
    MonitoredGang target;
    std::optional<Contention> contention;
    ActivityGauge activity;
    Time last_change;  // Of its phase or its contention.
    Time next_sample;
    MemoryGauge memory;
    Time next_reading = Time::max();  // Between the surveys.
    Time next_search;                 // For strays.
  };

  void look();
  static void sample_activity(Watched& watched, Time now, Measurements& measurements);
  void survey(Time now, Measurements& measurements);
  void survey_at_once(bool has_braked);
  void read_memory(Watched& watched, Time now, bool is_survey, Measurements& measurements) const;
  static void search_for_strays(Watched& watched, Measurements& measurements);
  void update_contention(Watched& watched);
  void look_by(Time when);

  Loop& control_;
  const bool several_numa_nodes_;
  std::function<void(const Measurements&)> report_;  // The control thread's own.

  Worker worker_{"monitor"};
  // The worker's own.
  Timer timer_{worker_.loop()};
  Time next_look_ = Time::max();
  Time earliest_look_;
  // A survey reads the memory of every gang and of the machine together.
  Time next_survey_ = Time::max();
  Time earliest_urgent_survey_;
  bool is_urgent_ = false;
  std::map<Apid, Watched> watched_;
  std::map<Apid, Contention> contention_;

  GrowthAlarm alarm_;
};

}  // namespace psched::daemon
