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
constexpr int kRestPerUrgentWork = 3;
// Time saved up while all was calm pays for a burst of looks when a gang arrives.
constexpr milliseconds kMostRestSaved{400};

// At common times, so that all gangs are read in one look and reported together.
Time next_multiple(Duration period, Time now) {
  return now + period - now.time_since_epoch() % period;
}

Bytes memory_of(const Hardware& hardware) {
  Bytes total = 0;
  for (const auto& node : hardware.numa) total += node.memory;
  return total;
}

bool is_guarded(const MonitoredGang& target) {
  return target.limited() || !target.first_places.empty();
}

Duration sample_period(const std::optional<Contention>& contention, Duration unchanged) {
  if (!contention) return kMemoryPeriod;
  const auto steps =
      static_cast<std::uint64_t>(unchanged / (kShortestSamplePeriod * kSamplesPerDoubling));
  const int most = contention->takes_turns ? kMostDoublingsAmidTurns : kMostDoublings;
  return kShortestSamplePeriod * (1 << std::min(static_cast<int>(std::bit_width(steps)), most));
}

}  // namespace

MonitorThread::MonitorThread(Loop& control, const Hardware& hardware,
                             const std::optional<kernel::MemoryControl>& memory)
    : control_(control),
      several_numa_nodes_(!hardware.described && hardware.numa.size() > 1),
      alarm_(static_cast<unsigned>(hardware.cpus.size()), memory_of(hardware), memory,
             [this](bool has_braked) { worker_.post([=, this] { survey_at_once(has_braked); }); }) {
}

void MonitorThread::watch(MonitoredGang target) {
  const GangPtr growing = target.may_grow() ? target.gang : nullptr;
  worker_.post([this, target = std::move(target)] {
    // This is what finds the PEs again should their shepherd be killed.
    target.gang->team().freezer().find_members();
    const auto [listed, is_new] = watched_.try_emplace(target.gang->apid());
    Watched& watched = listed->second;
    watched.target = target;
    watched.memory.start_afresh();
    const Time now = kernel::now();
    // Never later than it was due, or a stream of changes would put it off for ever.
    if (is_guarded(target))
      watched.next_reading = std::min(now + kGuardPeriod, watched.next_reading);
    if (is_new) watched.next_sample = now + kMemoryPeriod;
    next_survey_ = std::min<Time>(next_survey_, now + kMemoryPeriod);
    look_by(std::min({watched.next_reading, watched.next_sample, next_survey_}));
    update_contention(watched);
  });
  if (growing) alarm_.watch(growing);
}

void MonitorThread::forget(Apid apid) {
  alarm_.forget(apid);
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
  next_look_ = Time::max();
  if (now >= next_survey_ || is_urgent_) survey(now, measurements);
  Time next = next_survey_;
  for (auto& [apid, watched] : watched_) {
    if (now >= watched.next_sample) sample_activity(watched, now, measurements);
    if (now >= watched.next_reading) read_memory(watched, now, /*is_survey=*/false, measurements);
    next = std::min({next, watched.next_sample, watched.next_reading});
  }
  if (!measurements.asleep.empty() || !measurements.activity.empty() ||
      !measurements.memory.empty() || measurements.machine) {
    control_.post([this, measurements = std::move(measurements)] { report_(measurements); });
  }
  // A walk over a huge application's page tables paces itself, and must not blind us for minutes.
  const Duration work = kernel::thread_cpu_time() - worked_before;
  earliest_look_ =
      std::min<Time>(std::max<Time>(earliest_look_, now - kMostRestSaved) + work * kRestPerWork,
                     now + std::chrono::seconds(2));
  if (std::exchange(is_urgent_, false)) earliest_urgent_survey_ = now + work * kRestPerUrgentWork;
  look_by(next);
}

void MonitorThread::survey(Time now, Measurements& measurements) {
  for (const auto& [apid, watched] : watched_) {
    if (watched.target.gang->is_braked()) measurements.braked.push_back(apid);
  }
  // What a gang takes or frees in mid-survey must not pass for an outsider's.
  const kernel::MachineMemory before = kernel::MachineMemory::read();
  for (auto& [apid, watched] : watched_)
    read_memory(watched, now, /*is_survey=*/true, measurements);
  measurements.machine = std::ranges::min({before, kernel::MachineMemory::read()}, {},
                                          &kernel::MachineMemory::total_in_use);
  next_survey_ = watched_.empty() ? Time::max() : next_multiple(kMemoryPeriod, now);
}

void MonitorThread::survey_at_once(bool has_braked) {
  is_urgent_ = true;
  earliest_look_ = std::min(earliest_look_, has_braked ? Time() : earliest_urgent_survey_);
  look_by(kernel::now());
}

void MonitorThread::sample_activity(Watched& watched, Time now, Measurements& measurements) {
  const Contention* contention = watched.contention ? &*watched.contention : nullptr;
  const bool changed_phase = watched.activity.read(watched.target, contention, measurements);
  if (changed_phase && contention != nullptr && contention->takes_turns) watched.last_change = now;
  watched.next_sample =
      next_multiple(sample_period(watched.contention, now - watched.last_change), now);
}

void MonitorThread::read_memory(Watched& watched, Time now, bool is_survey,
                                Measurements& measurements) const {
  const MonitoredGang& target = watched.target;
  if (!target.first_places.empty() && target.gang->mode() != gang::Mode::frozen) {
    migrate::repin_new_threads(target.gang->team(), target.first_places, target.places);
  }
  const MemoryReading reading =
      watched.memory.read(target, several_numa_nodes_, is_urgent_, kernel::now());
  watched.next_reading = is_guarded(target) ? next_multiple(kGuardPeriod, now) : Time::max();
  if (!is_survey && !reading.breaks_limit()) return;
  measurements.memory[target.gang->apid()] = reading;
  measurements.cpu_time[target.gang->apid()] = target.gang->team().freezer().cpu_time();
  if (now >= watched.next_search && !is_urgent_) search_for_strays(watched, measurements);
}

// It reads a file for each thread, so an application that has thousands is searched less often.
void MonitorThread::search_for_strays(Watched& watched, Measurements& measurements) {
  constexpr int kRestPerSearch = 1000;
  constexpr Duration kLongestRest = std::chrono::seconds(30);
  const Gang& gang = *watched.target.gang;
  const Duration worked_before = kernel::thread_cpu_time();
  if (gang.team().has_strays()) measurements.with_strays.push_back(gang.apid());
  const Duration work = kernel::thread_cpu_time() - worked_before;
  watched.next_search = kernel::now() + std::min(work * kRestPerSearch, kLongestRest);
}

}  // namespace psched::daemon
