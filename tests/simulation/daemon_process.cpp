#include "daemon_process.h"

#include <utility>

namespace psched::daemon::simulation {

// It takes its turn behind the tasks that are queued when it expires.
class DaemonProcess::LateAlarm final : public Alarm,
                                       public std::enable_shared_from_this<LateAlarm> {
 public:
  explicit LateAlarm(DaemonProcess& process) : process_(process) {}

  void set(std::optional<Time> when, Task task) override {
    task_ = std::move(task);
    if (std::exchange(when_, when) == when || !when) return;
    const Duration left = std::max(*when - process_.now(), Duration());
    process_.agenda_.after(left, [weak = weak_from_this(), when] {
      const auto alarm = weak.lock();
      if (alarm && alarm->when_ == when) alarm->process_.post([weak, when] { ring(weak, when); });
    });
  }
  bool pending() const override { return when_.has_value(); }

 private:
  static void ring(const std::weak_ptr<LateAlarm>& weak, std::optional<Time> when) {
    const auto alarm = weak.lock();
    if (!alarm || alarm->when_ != when) return;
    alarm->when_.reset();
    std::exchange(alarm->task_, {})();
  }

  DaemonProcess& process_;
  std::optional<Time> when_;
  Task task_;
};

void DaemonProcess::post(Task task) {
  control_.post([this, task = std::move(task)] {
    task();
    after_each_task();
  });
}

std::shared_ptr<Loop::Alarm> DaemonProcess::make_alarm() {
  return std::make_shared<LateAlarm>(*this);
}

void DaemonProcess::within(Duration most, Task task) {
  agenda_.after(agenda_.dice.up_to(most), [this, then = deaths_, task = std::move(task)] {
    if (then == deaths_) task();
  });
}

void DaemonProcess::notify(Task task) {
  within(2ms, [this, task = std::move(task)] { post(task); });
}

void DaemonProcess::crash_point() {
  if (points_to_crash_ > 0 && --points_to_crash_ == 0) throw Crash{};
}

void DaemonProcess::die() {
  ++deaths_;
  points_to_crash_ = 0;
  control_.clear();
  for (Thread& thread : threads_) thread.clear();
}

}  // namespace psched::daemon::simulation
