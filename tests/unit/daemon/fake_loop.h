// A loop whose time passes only when a test says so.
#pragma once

#include <deque>
#include <vector>

#include "psched/daemon/runtime/loop.h"

namespace psched::daemon {

class FakeLoop final : public Loop {
 public:
  Time now() const override { return now_; }
  WallTime wall_now() const override {
    return WallTime(std::chrono::days(20'000) + now_.time_since_epoch());
  }
  void post(Task task) override { tasks_.push_back(std::move(task)); }
  std::shared_ptr<Alarm> make_alarm() override {
    auto alarm = std::make_shared<FakeAlarm>();
    alarms_.push_back(alarm);
    return alarm;
  }

  // Runs all that falls due in so much time.
  void run(Duration span = {}) {
    const Time end = now_ + span;
    while (true) {
      for (; !tasks_.empty(); tasks_.pop_front()) Task(tasks_.front())();
      const auto alarm = next_alarm(end);
      if (!alarm) break;
      now_ = std::max(now_, std::exchange(alarm->when, std::nullopt).value());
      std::exchange(alarm->task, {})();
    }
    now_ = end;
  }
  // As when the process dies.
  void drop_tasks() { tasks_.clear(); }

 private:
  struct FakeAlarm final : Alarm {
    void set(std::optional<Time> new_when, Task new_task) override {
      when = new_when;
      task = std::move(new_task);
    }
    bool pending() const override { return when.has_value(); }

    std::optional<Time> when;
    Task task;
  };

  std::shared_ptr<FakeAlarm> next_alarm(Time latest) const {
    std::shared_ptr<FakeAlarm> first;
    for (const auto& weak : alarms_) {
      const auto alarm = weak.lock();
      if (!alarm || !alarm->when || alarm->when > latest) continue;
      if (!first || alarm->when < first->when) first = alarm;
    }
    return first;
  }

  Time now_{std::chrono::hours(1)};
  std::deque<Task> tasks_;
  std::vector<std::weak_ptr<FakeAlarm>> alarms_;
};

}  // namespace psched::daemon
