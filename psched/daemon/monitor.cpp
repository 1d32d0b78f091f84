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

bool differs_much(const gang::OutsideLoad& now, const gang::OutsideLoad& before) {
  return now.cpus != before.cpus || std::ranges::any_of(now.memory, [&](const auto& use) {
           const auto old = before.memory.find(use.first);
           return old == before.memory.end() ||
                  std::max(use.second, old->second) - std::min(use.second, old->second) > 16 * kMiB;
         });
}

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
    Watched& watched = watched_[subject.gang->apid()];
    watched.subject = subject;
    watched.memory = {};
    watched.next_reading = kernel::now() + (subject.limited() ? kGuardPeriod : kMemoryPeriod);
    look_by(contended_.contains(subject.gang->apid()) ? kernel::now() + kSleepPeriod
                                                      : watched.next_reading);
  });
}

void Monitor::forget(Apid apid, Duration last_cpu_time) {
  worker_.post([this, apid, last_cpu_time] {
    if (const auto node = watched_.extract(apid)) {
      outside_.count(apid, gang::cpus_of(node.mapped().subject.places), last_cpu_time);
    }
    outside_.forget(apid);
  });
}

void Monitor::set_contended(std::set<Apid> gangs) {
  worker_.post([this, gangs = std::move(gangs)] {
    contended_ = gangs;
    look_by(kernel::now() + kSleepPeriod);
  });
}

void Monitor::measure_outside() {
  worker_.post([this] {
    gang::MemoryUse ours;
    for (const auto& [apid, watched] : watched_) {
      const kernel::Apteam& team = watched.subject.gang->team();
      outside_.count(apid, gang::cpus_of(watched.subject.places), team.freezer().cpu_time());
      for (const auto& [node, size] : watched.reading.use) ours[node] += size;
    }
    gang::OutsideLoad load = outside_.read(ours, kernel::now());
    if (!differs_much(load, reported_outside_)) return;
    reported_outside_ = load;
    hand_in({.outside = std::move(load)});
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
  if (!findings.asleep.empty() || !findings.memory.empty()) hand_in(std::move(findings));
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
      migrate::recall_strays(subject.gang->team(), subject.haunts, subject.places);
    }
    watched.reading = watched.memory.read(subject, several_numa_nodes_, kernel::now());
    const bool guarded = subject.limited() || !subject.haunts.empty();
    // On a common beat, so that all gangs are read in one look and reported together.
    const Duration period = guarded ? kGuardPeriod : kMemoryPeriod;
    watched.next_reading = now + period - now.time_since_epoch() % period;
    if (now >= watched.next_report || !watched.reading.breach.empty()) {
      findings.memory[apid] = watched.reading;
      watched.next_report = now + kMemoryPeriod - now.time_since_epoch() % kMemoryPeriod;
    }
  }
  return contended ? std::min(watched.next_reading, now + kSleepPeriod) : watched.next_reading;
}

void Monitor::hand_in(Findings findings) {
  control_.post([this, findings = std::move(findings)] { report_(findings); });
}

}  // namespace psched::daemon
