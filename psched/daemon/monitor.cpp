#include "psched/daemon/monitor.h"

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
// For a gang that has a limit to keep, or threads that may stray.
constexpr milliseconds kGuardPeriod{20};
constexpr int kRestPerWork = 20;

}  // namespace

Monitor::Monitor(Loop& control, const Hardware& hardware,
                 std::function<void(const Findings&)> report)
    : control_(control),
      several_numa_nodes_(!hardware.described && hardware.numa.size() > 1),
      report_(std::move(report)) {}

void Monitor::watch(Subject subject) {
  worker_.post([this, subject = std::move(subject)] {
    // Without a cgroup, this is what finds the PEs again should their shepherd be killed.
    if (subject.gang->team().record().freezer.empty()) subject.gang->team().freezer().processes();
    const auto [listed, is_new] = watched_.try_emplace(subject.gang->apid());
    Watched& watched = listed->second;
    watched.subject = subject;
    watched.memory = {};
    // Never later than it was due, or a stream of changes would put it off for ever.
    const Time due = kernel::now() + (subject.limited() ? kGuardPeriod : kMemoryPeriod);
    watched.next_reading = is_new ? due : std::min(due, watched.next_reading);
    look_by(contended_.contains(subject.gang->apid()) ? kernel::now() + kSleepPeriod
                                                      : watched.next_reading);
  });
}

void Monitor::forget(Apid apid) {
  worker_.post([this, apid] { watched_.erase(apid); });
}

void Monitor::set_contended(std::set<Apid> gangs) {
  worker_.post([this, gangs = std::move(gangs)] {
    contended_ = gangs;
    look_by(kernel::now() + kSleepPeriod);
  });
}

void Monitor::look_by(Time when) {
  when = std::max(when, rested_);
  if (when >= next_look_) return;
  next_look_ = when;
  timer_.at(when, [this] { look(); });
}

void Monitor::look() {
  const Duration worked_before = kernel::thread_cpu_time();
  const Time now = kernel::now();
  Findings findings;
  Time next = next_look_ = Time::max();
  for (auto& [apid, watched] : watched_) next = std::min(next, look_at(watched, now, findings));
  if (!findings.asleep.empty() || !findings.memory.empty()) {
    control_.post([this, findings = std::move(findings)] { report_(findings); });
  }
  // A walk over a huge application's page tables paces itself, and must not blind us for minutes.
  rested_ = now + std::min<Duration>((kernel::thread_cpu_time() - worked_before) * kRestPerWork,
                                     std::chrono::seconds(2));
  look_by(next);
}

// Returns when it needs the next look.
Time Monitor::look_at(Watched& watched, Time now, Findings& findings) {
  const Subject& subject = watched.subject;
  const Apid apid = subject.gang->apid();
  const bool contended = contended_.contains(apid);
  if (!contended) watched.sleep = {};
  const bool asleep = contended && watched.sleep.read(*subject.gang, now);
  if (std::exchange(watched.asleep, asleep) != asleep) findings.asleep[apid] = asleep;

  if (now >= watched.next_reading) {
    if (!subject.haunts.empty() && subject.gang->running()) {
      migrate::repin_new_threads(subject.gang->team(), subject.haunts, subject.places);
    }
    const MemoryReading reading = watched.memory.read(subject, several_numa_nodes_, kernel::now());
    const bool guarded = subject.limited() || !subject.haunts.empty();
    // On a common beat, so that all gangs are read in one look and reported together.
    const Duration period = guarded ? kGuardPeriod : kMemoryPeriod;
    watched.next_reading = now + period - now.time_since_epoch() % period;
    if (now >= watched.next_report || !reading.breach.empty()) {
      findings.memory[apid] = reading;
      findings.cpu_time[apid] = subject.gang->team().freezer().cpu_time();
      watched.next_report = now + kMemoryPeriod - now.time_since_epoch() % kMemoryPeriod;
    }
  }
  return contended ? std::min(watched.next_reading, now + kSleepPeriod) : watched.next_reading;
}

}  // namespace psched::daemon
