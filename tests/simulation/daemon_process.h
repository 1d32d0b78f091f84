// The daemon's process: its control loop, and its other threads, which all die together.
#pragma once

#include "agenda.h"

namespace psched::daemon::simulation {

// Unwinds the control thread from the middle of a task. As with a Violation, nothing catches it.
struct Crash {};

class DaemonProcess final : public Loop {
 public:
  explicit DaemonProcess(Agenda& agenda) : agenda_(agenda), control_(agenda, 500us) {}

  Time now() const override { return agenda_.now(); }
  WallTime wall_now() const override { return agenda_.wall_now(); }
  void post(Task task) override;
  std::shared_ptr<Alarm> make_alarm() override;

  Thread& add_thread(Duration slowest_pace) { return threads_.emplace_back(agenda_, slowest_pace); }
  // For what keeps no order with anything else. It is dropped if the process dies first.
  void within(Duration most, Task task);
  // For a descriptor that has become readable, which the loop may be slow to notice.
  void notify(Task task);

  // The ports call this around each write that outlives the process.
  void crash_point();
  void crash_at_point(unsigned count) { points_to_crash_ = count; }
  void die();

  Task after_each_task = [] {};

 private:
  class LateAlarm;

  Agenda& agenda_;
  Thread control_;
  std::list<Thread> threads_;
  unsigned deaths_ = 0;
  unsigned points_to_crash_ = 0;
};

}  // namespace psched::daemon::simulation
