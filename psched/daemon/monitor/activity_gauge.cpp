#include "psched/daemon/monitor/activity_gauge.h"

#include <algorithm>
#include <utility>

#include "kernel_iface/clock.h"

namespace psched::daemon {
namespace {

// The kernel accounts CPU time at its tick, so a shorter window may show none.
constexpr auto kShortestWindow = std::chrono::milliseconds(8);
constexpr int kReadingsToFallAsleep = 2;

}  // namespace

bool ActivityGauge::read(const MonitoredGang& target, const Contention* contention,
                         Measurements& news) {
  Gang& gang = *target.gang;
  const bool sleep_matters = contention != nullptr && contention->sleep_matters;
  if (!sleep_matters) quiet_readings_ = 0;
  estimator_.set_takes_turns(contention != nullptr && !contention->shares_cpus);
  const bool measured = sample(gang, gang::cpus_of(target.places).size(), sleep_matters);
  const bool shares_cpus = contention != nullptr && contention->shares_cpus;
  gang.set_pace(shares_cpus ? std::optional(estimator_.pace()) : std::nullopt, kernel::now());

  const bool asleep = quiet_readings_ >= kReadingsToFallAsleep;
  bool changed_phase = std::exchange(asleep_, asleep) != asleep;
  if (changed_phase) news.asleep[gang.apid()] = asleep;
  if (const gang::Activity& activity = estimator_.activity(); measured && reported_ != activity) {
    changed_phase |=
        !reported_ || reported_->coupled != activity.coupled || reported_->busy != activity.busy;
    news.activity[gang.apid()] = reported_.emplace(activity);
  }
  return changed_phase;
}

// False if there is nothing to tell yet.
bool ActivityGauge::sample(Gang& gang, unsigned width, bool sleep_matters) {
  const Time now = kernel::now();
  const Gang::Clocks clocks = gang.clocks(now);
  const Duration thawed = clocks.thawed - clocks_.thawed;
  if (clocks.mode == gang::Mode::frozen &&
      std::exchange(frozen_look_, clocks.freezes) != clocks.freezes)
    sampler_.look_while_frozen();
  if (clocks.mode == gang::Mode::frozen || thawed < kShortestWindow) return false;

  const Duration total = gang.team().freezer().cpu_time();
  const bool is_first = !cpu_time_;
  const Duration used = total - std::exchange(cpu_time_, total).value_or(total);
  const ThreadSample threads =
      sampler_.read(gang.team(), used, clocks.freezes - clocks_.freezes, now);
  clocks_ = clocks;
  // Threads that a freeze has caught in mid-reading look as if they had blocked.
  if (is_first || gang.clocks(now).freezes != clocks.freezes) return false;
  estimator_.add(threads, thawed, used, width);
  if (sleep_matters)
    note_quiet(gang, std::chrono::abs(used) < thawed / 20 && threads.unblocked == 0);
  return true;
}

void ActivityGauge::note_quiet(const Gang& gang, bool quiet) {
  // One that gets no CPU time may only be crowded out.
  if (quiet && quiet_readings_ < kReadingsToFallAsleep) {
    quiet = !gang.team().any_thread_runnable() && gang.mode() != gang::Mode::frozen;
  }
  quiet_readings_ = quiet ? std::min(quiet_readings_ + 1, kReadingsToFallAsleep) : 0;
}

}  // namespace psched::daemon
