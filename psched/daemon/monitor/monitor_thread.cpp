#include "psched/daemon/monitor/monitor_thread.h"

#include <algorithm>

#include "kernel_iface/clock.h"
#include "migrate/pins.h"

namespace psched::daemon {
namespace {

using std::chrono::milliseconds;

// Also the longest that a sleeper that has woken runs beside others. It divides no usual slice,
// so the readings do not all fall while the same gang is frozen.
constexpr milliseconds kSleepPeriod{17};
constexpr milliseconds kMemoryPeriod{250};
// For a gang that has a limit to keep, or threads that may pin themselves to its old CPUs.
constexpr milliseconds kGuardPeriod{20};
constexpr int kRestPerWork = 20;

}  // namespace

MonitorThread::MonitorThread(Loop& control, const Hardware& hardware)
    : control_(control), several_numa_nodes_(!hardware.described && hardware.numa.size() > 1) {}

void MonitorThread::watch(MonitoredGang target) {
  worker_.post([this, target = std::move(target)] {
    // This is what finds the PEs again should their shepherd be killed.
    target.gang->team().freezer().find_members();
    const auto [listed, is_new] = watched_.try_emplace(target.gang->apid());
    Watched& watched = listed->second;
    watched.target = target;
    watched.memory = {};
    // Never later than it was due, or a stream of changes would put it off for ever.
    const Time due = kernel::now() + (target.limited() ? kGuardPeriod : kMemoryPeriod);
    watched.next_reading = is_new ? due : std::min(due, watched.next_reading);
    look_by(contended_.contains(target.gang->apid()) ? kernel::now() + kSleepPeriod
                                                     : watched.next_reading);
  });
}

void MonitorThread::forget(Apid apid) {
  worker_.post([this, apid] { watched_.erase(apid); });
}

void MonitorThread::set_contended(std::set<Apid> gangs) {
  worker_.post([this, gangs = std::move(gangs)] {
    contended_ = gangs;
    look_by(kernel::now() + kSleepPeriod);
  });
}

void MonitorThread::look_by(Time when) {
  when = std::max(when, earliest_look_);
  if (when >= next_look_) return;
  next_look_ = when;
  timer_.at(when, [this] { look(); });
}

void MonitorThread::look() {
  const Duration worked_before = kernel::thread_cpu_time();
  const Time now = kernel::now();
  Measurements measurements;
  Time next = next_look_ = Time::max();
  for (auto& [apid, watched] : watched_) next = std::min(next, look_at(watched, now, measurements));
  if (!measurements.asleep.empty() || !measurements.memory.empty()) {
    control_.post([this, measurements = std::move(measurements)] { report_(measurements); });
  }
  // A walk over a huge application's page tables paces itself, and must not blind us for minutes.
  earliest_look_ =
      now + std::min<Duration>((kernel::thread_cpu_time() - worked_before) * kRestPerWork,
                               std::chrono::seconds(2));
  look_by(next);
}

// Returns when it needs the next look.
Time MonitorThread::look_at(Watched& watched, Time now, Measurements& measurements) {
  const MonitoredGang& target = watched.target;
  const Apid apid = target.gang->apid();
  const bool contended = contended_.contains(apid);
  if (!contended) watched.sleep = {};
  const bool asleep = contended && watched.sleep.read(*target.gang, now);
  if (std::exchange(watched.asleep, asleep) != asleep) measurements.asleep[apid] = asleep;

  if (now >= watched.next_reading) {
    if (!target.first_places.empty() && target.gang->running()) {
      migrate::repin_new_threads(target.gang->team(), target.first_places, target.places);
    }
    const MemoryReading reading = watched.memory.read(target, several_numa_nodes_, kernel::now());
    const bool guarded = target.limited() || !target.first_places.empty();
    // At common times, so that all gangs are read in one look and reported together.
    const Duration period = guarded ? kGuardPeriod : kMemoryPeriod;
    watched.next_reading = now + period - now.time_since_epoch() % period;
    if (now >= watched.next_report || !reading.violation.empty()) {
      measurements.memory[apid] = reading;
      measurements.cpu_time[apid] = target.gang->team().freezer().cpu_time();
      watched.next_report = now + kMemoryPeriod - now.time_since_epoch() % kMemoryPeriod;
    }
  }
  return contended ? std::min(watched.next_reading, now + kSleepPeriod) : watched.next_reading;
}

}  // namespace psched::daemon
