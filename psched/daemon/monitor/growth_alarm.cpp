#include "psched/daemon/monitor/growth_alarm.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "kernel_iface/clock.h"
#include "kernel_iface/usage.h"

namespace psched::daemon {

GrowthAlarm::GrowthAlarm(EventLoop& loop, unsigned cpus,
                         const std::optional<kernel::MemoryControl>& control, Task ring)
    : cpus_(cpus), ring_(std::move(ring)), next_check_(loop) {
  if (!control) return;
  // The cache of a program that reads files meets the limit all the time, and that is no growth.
  listen(events_.emplace(loop, control->open_events()), [this] {
    std::array<char, 256> counts;
    std::ignore = pread(events_.value().file.get(), counts.data(), counts.size(), 0);
    check();
  });
  if (kernel::Descriptor trigger = control->open_pressure())
    listen(pressure_.emplace(loop, std::move(trigger)), [this] { this->ring(); });
}

void GrowthAlarm::listen(Source& source, Task heard) {
  source.watch.when_urgent([this, &source, heard = std::move(heard)] {
    heard();
    source.rest.after(std::chrono::milliseconds(20), [=, this, &source] { listen(source, heard); });
  });
}

void GrowthAlarm::start() {
  lowest_ = kernel::memory_held();
  check_later({});
}

void GrowthAlarm::stop() {
  lowest_.reset();
  next_check_.cancel();
}

void GrowthAlarm::check() {
  if (!lowest_) return;
  const Duration worked_before = kernel::thread_cpu_time();
  const Bytes held = kernel::memory_held();
  lowest_ = std::min(*lowest_, held);
  held - *lowest_ >= step_ ? ring() : check_later(kernel::thread_cpu_time() - worked_before);
}

// In the time that all the CPUs would take to fill one step.
void GrowthAlarm::check_later(Duration cost) {
  constexpr double kBytesPerCpuSecond = 2.0 * kGiB;
  constexpr int kRestPerCheck = 20;
  const double to_fill = std::min(static_cast<double>(step_) / kBytesPerCpuSecond / cpus_, 1.0);
  next_check_.after(
      std::max<Duration>({span_of(to_fill), std::chrono::milliseconds(5), cost * kRestPerCheck}),
      [this] { check(); });
}

void GrowthAlarm::ring() {
  if (!lowest_) return;
  stop();
  ring_();
}

}  // namespace psched::daemon
