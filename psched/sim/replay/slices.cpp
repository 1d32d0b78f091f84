#include "psched/sim/replay/slices.h"

#include <algorithm>
#include <utility>

#include "config/error.h"
#include "config/spelling.h"

namespace psched::sim {
namespace {

using Seconds = std::chrono::duration<double>;

// Less than a tick of the clock.
constexpr double kNoWork = 1e-7;

Duration at_most(Duration most, double seconds) {
  return seconds < to_seconds(most) ? std::chrono::ceil<Duration>(Seconds(seconds)) : most;
}

void give_time(Slices::Runner& runner, double seconds) {
  const double paused = std::min(runner.pause, seconds);
  runner.pause -= paused;
  runner.in_slices += seconds - paused;
  runner.uncharged += (seconds - paused) * runner.cpus;
  runner.work -= (seconds - paused) * runner.speed;
}

}  // namespace

bool Slices::Runner::done() const { return work < kNoWork; }

void Slices::add(const Runner& runner) {
  runners_.emplace(runner.apid, runner);
  fresh_.push_back(runner.apid);
}

void Slices::remove(Apid apid) {
  std::erase(taking_turns_, &runner(apid));
  runners_.erase(apid);
}

Slices::Runner& Slices::runner(Apid apid) { return runners_.at(apid); }

void Slices::follow(const gang::Timetable& timetable, Time now) {
  const std::vector<Runner*> before = std::exchange(taking_turns_, {});
  for (Runner* each : before) each->share = each->thaws_per_second = 0;
  period_ = {};
  switches_per_second_ = 0;
  for (const gang::Timetable::Lane& lane : timetable.lanes) measure_shares(lane);
  for (const gang::Timetable::Gang& gang : timetable.gangs) {
    if (!gang.exempt) continue;
    Runner& each = runner(gang.apid);
    if (std::exchange(each.share, 1) == 0) taking_turns_.push_back(&each);
  }
  for (Runner* each : before) each->thawed &= each->share > 0;
  // The rotation need not hear of those that stay frozen, which may be most.
  std::ranges::sort(taking_turns_, {}, &Runner::apid);
  gang::Timetable turns{.lanes = timetable.lanes};
  for (const Runner* each : taking_turns_) turns.gangs.push_back(*timetable.find(each->apid));
  rotation_.follow(std::move(turns));
  for (const Apid apid : std::exchange(fresh_, {})) {
    rotation_.request_slice(apid);
    steady_from_ = now + period_;
  }
  switch_gangs(now);
}

void Slices::measure_shares(const gang::Timetable::Lane& lane) {
  Duration period{};
  for (const gang::Timetable::Party& party : lane.parties) period += party.slice;
  period_ = std::max(period_, period);
  const std::size_t count = lane.parties.size();
  for (const gang::Timetable::Party& party : lane.parties) {
    if (count == 1 || to_seconds(party.slice) > switch_cost_) continue;
    throw Error(
        "a switch takes all of a {} slice, so nothing would run; lower --switch-cost or raise "
        "/Gang/SliceMs",
        format_duration(party.slice));
  }
  if (count > 1) switches_per_second_ += static_cast<double>(count) / to_seconds(period);
  for (std::size_t at = 0; at < count; ++at) {
    const std::vector<Apid>& before = lane.parties[(at + count - 1) % count].gangs;
    for (const Apid apid : lane.parties[at].gangs) {
      Runner& each = runner(apid);
      if (each.share == 0) taking_turns_.push_back(&each);
      each.share += to_seconds(lane.parties[at].slice) / to_seconds(period);
      if (std::ranges::find(before, apid) == before.end())
        each.thaws_per_second += 1 / to_seconds(period);
    }
  }
}

void Slices::switch_gangs(Time now) {
  const gang::Switch change = rotation_.advance(now - skipped_, {});
  for (const Apid apid : change.freeze) runner(apid).thawed = false;
  for (const Apid apid : change.thaw) {
    Runner& each = runner(apid);
    each.thawed = true;
    if (!change.freeze.empty()) each.pause = std::max(each.pause, switch_cost_);
  }
  switches_ += change.freeze.empty() ? 0 : 1;
}

Time Slices::run(Time now, Time limit) {
  while (now < limit && std::ranges::none_of(taking_turns_, &Runner::done)) {
    const std::optional<Time> next = rotation_.next_switch();
    if (next && now >= steady_from_) now += fast_forward(limit - now);
    const Time switch_at = next ? *next + skipped_ : Time::max();
    now += step(std::min(limit, switch_at) - now);
    if (now == switch_at) switch_gangs(now);
  }
  return now;
}

// The part of the time that it runs for, less what switches cost it.
double Slices::mean_speed(const Runner& runner) const {
  return runner.share - runner.thaws_per_second * switch_cost_;
}

// Stops a rotation short of the first ending, which is then found slice by slice.
Duration Slices::fast_forward(Duration most) {
  Duration span = most;
  for (const Runner* each : taking_turns_) {
    span = at_most(span, each->time_needed() / mean_speed(*each) - to_seconds(period_));
  }
  if (span < period_) return {};
  for (Runner* each : taking_turns_) give_time(*each, to_seconds(span) * mean_speed(*each));
  switches_ += to_seconds(span) * switches_per_second_;
  skipped_ += span;
  return span;
}

Duration Slices::step(Duration most) {
  Duration span = most;
  for (const Runner* each : taking_turns_) {
    if (each->thawed) span = at_most(span, each->time_needed());
  }
  for (Runner* each : taking_turns_) {
    if (each->thawed) give_time(*each, to_seconds(span));
  }
  return span;
}

double Slices::busy_cpus() const {
  double busy = 0;
  for (const Runner* each : taking_turns_) busy += each->cpus * mean_speed(*each);
  return busy;
}

}  // namespace psched::sim
