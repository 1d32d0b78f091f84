#include "psched/daemon/monitor/growth_alarm.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "kernel_iface/clock.h"
#include "kernel_iface/usage.h"

namespace psched::daemon {

GrowthAlarm::GrowthAlarm(unsigned cpus, Bytes memory,
                         const std::optional<kernel::MemoryControl>& control, Ring ring)
    : cpus_(cpus), memory_(memory), ring_(std::move(ring)) {
  if (!control) return;
  events_.emplace(worker_.loop(), control->open_events());
  if (kernel::Descriptor trigger = control->open_pressure())
    pressure_.emplace(worker_.loop(), std::move(trigger));
  worker_.post([this] {
    // The cache of a program that reads files meets the limit all the time, and that is no growth.
    listen(events_.value(), [this] {
      std::array<char, 256> counts;
      std::ignore = pread(events_.value().file.get(), counts.data(), counts.size(), 0);
      check();
    });
    if (pressure_) listen(*pressure_, [this] { ring_(false); });
  });
}

void GrowthAlarm::listen(Source& source, Task heard) {
  source.watch.when_urgent([this, &source, heard = std::move(heard)] {
    heard();
    source.rest.after(std::chrono::milliseconds(20), [=, this, &source] { listen(source, heard); });
  });
}

void GrowthAlarm::watch(const GangPtr& gang) {
  worker_.post([this, gang] {
    gangs_[gang->apid()] = gang;
    if (next_check_.pending()) return;
    lowest_ = last_held_ = kernel::memory_held();
    last_check_ = kernel::now();
    check_later({});
  });
}

void GrowthAlarm::forget(Apid apid) {
  worker_.post([this, apid] { gangs_.erase(apid); });
}

void GrowthAlarm::set_step(Bytes step) {
  worker_.post([this, step] {
    if (std::exchange(step_, step) > step) check();
  });
}

void GrowthAlarm::check() {
  constexpr double kSecondsToReact = 2;
  constexpr int kRestPerCheck = 20;
  if (gangs_.empty()) return;
  const Duration worked_before = kernel::thread_cpu_time();
  const Bytes held = kernel::memory_held();
  const Bytes risen = held - std::min(held, std::exchange(last_held_, held));
  check_later((kernel::thread_cpu_time() - worked_before) *
              (risen > step_ / 8 ? 2 : kRestPerCheck));
  const Duration elapsed = kernel::now() - std::exchange(last_check_, kernel::now());
  lowest_ = std::min(lowest_, held);
  if (held - lowest_ < step_) return;
  lowest_ = held;
  const bool is_urgent =
      static_cast<double>(risen) * kSecondsToReact >
      static_cast<double>(std::min(memory_, kernel::memory_available())) * to_seconds(elapsed);
  // A freeze can cut a system call short. The controller holds a gang that has no rival.
  const bool must_brake = is_urgent && (gangs_.size() > 1 || !events_);
  if (must_brake) {
    for (const auto& [apid, gang] : gangs_) gang->brake();
    // This takes longer, and the others would grow meanwhile.
    for (const auto& [apid, gang] : gangs_) gang->team().freezer().find_members();
  }
  ring_(must_brake);
}

// In the time that all the CPUs would take to fill one step.
void GrowthAlarm::check_later(Duration rest) {
  constexpr double kBytesPerCpuSecond = 2.0 * kGiB;
  const double to_fill = std::min(static_cast<double>(step_) / kBytesPerCpuSecond / cpus_, 1.0);
  next_check_.after(std::max<Duration>({span_of(to_fill), std::chrono::milliseconds(5), rest}),
                    [this] { check(); });
}

}  // namespace psched::daemon
