#include "migrate/balancer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "config/spelling.h"
#include "gang/policy/relocation.h"
#include "migrate/balancer_goals.h"

namespace psched::migrate {
namespace {

using namespace std::chrono_literals;

// A move must be expected to win back this many times its cost.
constexpr double kPayback = 2;
// After a move a gang rests for this many times its cost, and at least the shortest rest.
constexpr int kRestFactor = 20;
constexpr Duration kShortestRest = 1s;
// It does not return to where it was for this many rests.
constexpr int kRestsBeforeReturn = 10;
// Most of the shortest programs are gone by then.
constexpr Duration kLeastAge = 20ms;
// The time in slices that it takes to find a gang asleep, for each gang that has to be watched.
constexpr Duration kWatchPerGang = 5ms;
// While more are still being found asleep, the daemon is behind, and it takes this much longer.
constexpr Duration kLullInFindings = 1s;
constexpr int kWatchWhileBehind = 10;
// So few are found asleep within a slice, and a wrong move costs less than waiting to be sure.
constexpr std::size_t kGangsWatchedAtOnce = 8;
// An administrator meant it.
constexpr Duration kRestAfterOrder = 5min;
constexpr unsigned kMostDoublings = 10;
// How much a new measurement counts for against the earlier ones.
constexpr double kLearningRate = 0.3;
// A smaller move measures the overhead, not the speed of copying.
constexpr Bytes kTellingMove = 4 * kMiB;
// Examining a goal costs in proportion to the machine; this keeps a look under a millisecond.
constexpr unsigned kCpusExamined = 1U << 15;

bool is_for_slices(const Goal& goal) {
  return goal.purpose == Purpose::more_slices || goal.purpose == Purpose::empty_party ||
         goal.purpose == Purpose::unstack;
}

}  // namespace

// Looks for a move that serves one goal and pays.
class Balancer::Search {
 public:
  Search(Balancer& balancer, const gang::State& state, const Goal& goal, Time now)
      : balancer_(balancer), state_(state), goal_(goal), app_(*goal.app), now_(now) {
    const auto found = balancer.histories_.find(app_.apid());
    if (found != balancer.histories_.end()) history_ = &found->second;
  }

  std::optional<Move> run() {
    if (is_for_slices(goal_) && !known_awake()) return std::nullopt;
    const bool forced = goal_.purpose == Purpose::leave;
    for (const Target& target : targets_for(state_, goal_)) {
      if (target.cpus.size() < app_.cpus.size()) continue;
      if (history_ != nullptr && (!forced || history_->failures > 0) &&
          !reached(history_->rests_until))
        break;
      auto to = places_in(target.cpus);
      if (!to || !(forced || (!goes_back(*to) && pays(target, *to)))) continue;
      const Bytes bytes = bytes_to_move(app_, *to);
      return Move{
          app_.apid(), std::move(*to),
          fmt::format("{}; {}", describe(state_, goal_),
                      bytes == 0 ? "no memory has to move"
                                 : fmt::format("moving {} should take {}", describe_size(bytes),
                                               format_duration(balancer_.cost_of(bytes))))};
    }
    return std::nullopt;
  }

 private:
  // If not, it arranges to look again then.
  bool reached(Time time) {
    if (time > now_) gang::bring_forward(balancer_.next_look_, time);
    return time <= now_;
  }

  // A gang counts as awake until it is found asleep, and it is watched only while it shares CPUs.
  bool known_awake() {
    const auto since = balancer_.candidates_.find(app_.apid());
    if (since == balancer_.candidates_.end()) return true;
    const bool behind = now_ < balancer_.last_sleeper_found_ + kLullInFindings;
    const Duration watch =
        kWatchPerGang * std::ssize(state_.launched) * (behind ? kWatchWhileBehind : 1);
    const Duration left = watch - (app_.in_slices - since->second);
    return left <= Duration::zero() || reached(now_ + std::clamp(left, kLeastAge, kLullInFindings));
  }

  // Its own NUMA nodes first, where no page has to move.
  std::optional<gang::Places> places_in(const CpuSet& cpus) const {
    const CpuSet near = cpus & state_.machine.cpus_near(numa_of(app_.places));
    auto to = relocate(state_, app_, near, gang::Wishes::kept);
    if (!to && near != cpus) to = relocate(state_, app_, cpus, gang::Wishes::kept);
    if (!to && state_.site.drained().intersects(app_.cpus)) {
      to = relocate(state_, app_, cpus, gang::Wishes::overridden);
    }
    return to;
  }

  bool goes_back(const gang::Places& to) {
    return history_ != nullptr && cpus_of(to) == history_->left && !reached(history_->shuns_until);
  }

  // With no better knowledge, an application is expected to run for as long again as it has.
  bool pays(const Target& target, const gang::Places& to) {
    const Duration cost = balancer_.cost_of(bytes_to_move(app_, to));
    const auto needed = std::chrono::ceil<Duration>(cost * (kPayback / target.gain));
    if (const auto left = app_.time_left(); left && *left < needed) return false;
    return reached(app_.started + std::max(needed, kLeastAge));
  }

  Balancer& balancer_;
  const gang::State& state_;
  const Goal& goal_;
  const gang::Application& app_;
  const History* history_ = nullptr;
  Time now_;
};

std::optional<Move> Balancer::propose(const gang::Scheduler& scheduler, Time now) {
  const gang::State& state = scheduler.state();
  if (state.parties_stale) return std::nullopt;
  const bool changed = std::exchange(version_seen_, state.version) != state.version;
  if (!changed && (!next_look_ || now < *next_look_)) return std::nullopt;
  if (changed || !sweeping_) {
    examined_ = 0;
    look_after_sweep_.reset();
  }

  const std::vector<Goal> goals = list_goals(state);
  note_candidates(state, goals, now);
  const std::size_t batch = std::max(8U, kCpusExamined / state.machine.cpus().size());
  if (goals.size() <= batch) cursor_ = 0;
  next_look_ = look_after_sweep_;
  for (std::size_t step = 0; step < batch && examined_ < goals.size(); ++step, ++examined_) {
    auto move = Search(*this, state, goals[cursor_++ % goals.size()], now).run();
    if (!move) continue;
    History& history = histories_[move->apid];
    history.proposed = true;
    history.leaving = scheduler.state().find(move->apid).cpus;
    sweeping_ = false;
    return move;
  }
  sweeping_ = examined_ < goals.size();
  look_after_sweep_ = next_look_;
  if (sweeping_) gang::bring_forward(next_look_, now + 1ms);
  return std::nullopt;
}

void Balancer::note_candidates(const gang::State& state, const std::vector<Goal>& goals, Time now) {
  const auto sleepers = std::ranges::count(state.launched, true, &gang::Application::asleep);
  if (std::exchange(sleepers_, sleepers) < sleepers) last_sleeper_found_ = now;
  const auto before = std::exchange(candidates_, {});
  if (!state.parties.has_sleepers() || state.launched.size() <= kGangsWatchedAtOnce) return;
  for (const Goal& goal : goals) {
    const auto known = before.find(goal.app->apid());
    candidates_[goal.app->apid()] = known == before.end() ? goal.app->in_slices : known->second;
  }
}

void Balancer::report(Apid apid, bool arrived, Bytes moved, Duration took, Time now) {
  if (arrived && moved >= kTellingMove) {
    const double seconds = to_seconds(std::max({took - overhead_, took / 2, Duration{1}}));
    const double per_byte =
        std::lerp(1 / bytes_per_second_, seconds / static_cast<double>(moved), kLearningRate);
    bytes_per_second_ = 1 / per_byte;
  } else if (arrived) {
    overhead_ += std::chrono::round<Duration>((took - overhead_) * kLearningRate);
  }

  History& history = histories_[apid];
  const bool ours = std::exchange(history.proposed, false);
  history.failures = arrived ? 0 : std::min(history.failures + 1, kMostDoublings);
  const Duration rest = std::max(kShortestRest, took * kRestFactor) * (1 << history.failures);
  history.rests_until = now + (ours || !arrived ? rest : std::max(rest, kRestAfterOrder));
  if (arrived) {
    history.left = std::exchange(history.leaving, {});
    history.shuns_until = now + rest * kRestsBeforeReturn;
  }
}

Duration Balancer::cost_of(Bytes bytes) const {
  const std::chrono::duration<double> copying(static_cast<double>(bytes) / bytes_per_second_);
  return overhead_ + std::chrono::ceil<Duration>(copying);
}

}  // namespace psched::migrate
