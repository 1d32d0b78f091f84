#include "psched/daemon/monitor/monitor_thread.h"

#include <algorithm>
#include <bit>

#include "kernel_iface/clock.h"
#include "migrate/pins.h"

namespace psched::daemon {
namespace {

using std::chrono::milliseconds;

// Each look takes a CPU from some rank, so they grow rarer while a gang stays as it is. The periods
// divide no usual slice, so that the looks do not all fall while the same gang is frozen.
constexpr Duration kShortestSamplePeriod{8'500};
constexpr int kMostDoublingsAmidTurns = 3;
constexpr int kMostDoublings = 4;
constexpr int kSamplesPerDoubling = 8;
constexpr milliseconds kMemoryPeriod{250};
// For a gang that has a limit to keep, or threads that may pin themselves to its old CPUs.
constexpr milliseconds kGuardPeriod{20};
constexpr int kRestPerWork = 20;
// Time saved up while all was calm pays for a burst of looks when a gang arrives.
constexpr milliseconds kMostRestSaved{400};

// At common times, so that all gangs are read in one look and reported together.
Time next_multiple(Duration period, Time now) {
  return now + period - now.time_since_epoch() % period;
}

Duration sample_period(const std::optional<Contention>& contention, Duration unchanged) {
  if (!contention) return kMemoryPeriod;
  const auto steps =
      static_cast<std::uint64_t>(unchanged / (kShortestSamplePeriod * kSamplesPerDoubling));
  const int most = contention->takes_turns ? kMostDoublingsAmidTurns : kMostDoublings;
  return kShortestSamplePeriod * (1 << std::min(static_cast<int>(std::bit_width(steps)), most));
}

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
    if (is_new) watched.next_sample = kernel::now() + kMemoryPeriod;
    look_by(std::min(watched.next_reading, watched.next_sample));
    update_contention(watched);
  });
}

void MonitorThread::forget(Apid apid) {
  worker_.post([this, apid] { watched_.erase(apid); });
}

void MonitorThread::set_contention(std::map<Apid, std::optional<Contention>> changed) {
  worker_.post([this, changed = std::move(changed)] {
    for (const auto& [apid, contention] : changed) {
      contention ? void(contention_[apid] = *contention) : void(contention_.erase(apid));
      if (const auto found = watched_.find(apid); found != watched_.end())
        update_contention(found->second);
    }
  });
}

void MonitorThread::update_contention(Watched& watched) {
  const auto found = contention_.find(watched.target.gang->apid());
  const auto contention = found == contention_.end() ? std::nullopt : std::optional(found->second);
  if (std::exchange(watched.contention, contention) == contention) return;
  watched.last_change = kernel::now();
  watched.next_sample = next_multiple(kShortestSamplePeriod, watched.last_change);
  look_by(watched.next_sample);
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
  for (auto& [apid, watched] : watched_) {
    if (now >= watched.next_sample) sample_activity(watched, now, measurements);
    if (now >= watched.next_reading) read_memory(watched, now, measurements);
    next = std::min({next, watched.next_sample, watched.next_reading});
  }
  if (!measurements.asleep.empty() || !measurements.activity.empty() ||
      !measurements.memory.empty()) {
    control_.post([this, measurements = std::move(measurements)] { report_(measurements); });
  }
  // A walk over a huge application's page tables paces itself, and must not blind us for minutes.
  const Duration rest = (kernel::thread_cpu_time() - worked_before) * kRestPerWork;
  earliest_look_ = std::min<Time>(std::max<Time>(earliest_look_, now - kMostRestSaved) + rest,
                                  now + std::chrono::seconds(2));
  look_by(next);
}

void MonitorThread::sample_activity(Watched& watched, Time now, Measurements& measurements) {
  const Contention* contention = watched.contention ? &*watched.contention : nullptr;
  const bool changed_phase = watched.activity.read(watched.target, contention, measurements);
  if (changed_phase && contention != nullptr && contention->takes_turns) watched.last_change = now;
  watched.next_sample =
      next_multiple(sample_period(watched.contention, now - watched.last_change), now);
}

void MonitorThread::read_memory(Watched& watched, Time now, Measurements& measurements) const {
  const MonitoredGang& target = watched.target;
  if (!target.first_places.empty() && target.gang->mode() != gang::Mode::frozen) {
    migrate::repin_new_threads(target.gang->team(), target.first_places, target.places);
  }
  const MemoryReading reading = watched.memory.read(target, several_numa_nodes_, kernel::now());
  const bool guarded = target.limited() || !target.first_places.empty();
  watched.next_reading = next_multiple(guarded ? kGuardPeriod : kMemoryPeriod, now);
  if (now < watched.next_report && !reading.breaks_limit()) return;
  measurements.memory[target.gang->apid()] = reading;
  measurements.cpu_time[target.gang->apid()] = target.gang->team().freezer().cpu_time();
  watched.next_report = next_multiple(kMemoryPeriod, now);
  if (now >= watched.next_search) search_for_strays(watched, measurements);
}

// It reads a file for each thread, so an application that has thousands is searched less often.
void MonitorThread::search_for_strays(Watched& watched, Measurements& measurements) {
  constexpr int kRestPerSearch = 100;
  const Gang& gang = *watched.target.gang;
  const Duration worked_before = kernel::thread_cpu_time();
  if (gang.team().has_strays()) measurements.with_strays.push_back(gang.apid());
  watched.next_search =
      kernel::now() + (kernel::thread_cpu_time() - worked_before) * kRestPerSearch;
}

}  // namespace psched::daemon
