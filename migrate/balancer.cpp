#include "migrate/balancer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "config/spelling.h"
#include "gang/moves/relocation.h"
#include "migrate/balancer_goals.h"

namespace psched::migrate {
namespace {

using namespace std::chrono_literals;

// A move must be expected to win back this many times its cost.
constexpr double kPayback = 2;
// After a move a gang stays where it is for a cooldown of this many times the cost.
constexpr int kCooldownFactor = 20;
constexpr Duration kShortestCooldown = 1s;
// It does not return to where it was for this many cooldowns.
constexpr int kCooldownsBeforeReturn = 10;
// Most of the shortest programs are gone by then.
constexpr Duration kLeastAge = 20ms;
// The time in slices that it takes to find a gang asleep, for each gang that has to be watched.
constexpr Duration kWatchPerGang = 5ms;
// While more are still being found asleep, the daemon is behind, and it takes this much longer.
constexpr Duration kQuietPeriod = 1s;
constexpr int kWatchWhileBehind = 10;
// So few are found asleep within a slice, and a wrong move costs less than waiting to be sure.
constexpr std::size_t kGangsWatchedAtOnce = 8;
// A move by hand is not to be undone soon.
constexpr Duration kCooldownAfterOrder = 5min;
// Each failed move in a row doubles the cooldown, up to this many times.
constexpr unsigned kMostDoublings = 10;
// How much a new measurement counts for against the earlier ones.
constexpr double kLearningRate = 0.3;
// A smaller move measures the overhead, not the speed of copying.
constexpr Bytes kLeastBytesForRate = 4 * kMiB;
// Examining a goal costs in proportion to the machine; this keeps a look under a millisecond.
constexpr unsigned kCpusExamined = 1U << 15;

bool is_for_slices(const Goal& goal) {
  return goal.purpose == Purpose::more_slices || goal.purpose == Purpose::empty_party ||
         goal.purpose == Purpose::spread || goal.purpose == Purpose::leave_sleepers;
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
          !reached(history_->cooldown_until))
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
  // Whether that time has come. If not, it arranges to look again then.
  bool reached(Time time) {
    if (time > now_) gang::bring_forward(balancer_.next_look_, time);
    return time <= now_;
  }

  // A gang counts as awake until it is found asleep, and it is watched only while it shares CPUs.
  bool known_awake() {
    const auto since = balancer_.candidates_.find(app_.apid());
    if (since == balancer_.candidates_.end()) return true;
    const bool behind = now_ < balancer_.last_sleeper_found_ + kQuietPeriod;
    const Duration watch =
        kWatchPerGang * std::ssize(state_.launched()) * (behind ? kWatchWhileBehind : 1);
    const Duration left = watch - (app_.in_slices - since->second);
    return left <= Duration::zero() || reached(now_ + std::clamp(left, kLeastAge, kQuietPeriod));
  }

  // Its own NUMA nodes first, where no page has to move.
  std::optional<gang::Places> places_in(const CpuSet& cpus) const {
    const CpuSet near = cpus & state_.machine().cpus_near(numa_of(app_.places));
    auto to = relocate(state_, app_, near, gang::Constraints::kept);
    if (!to && near != cpus) to = relocate(state_, app_, cpus, gang::Constraints::kept);
    if (!to && state_.site().drained().intersects(app_.cpus)) {
      to = relocate(state_, app_, cpus, gang::Constraints::overridden);
    }
    return to;
  }

  bool goes_back(const gang::Places& to) {
    return history_ != nullptr && cpus_of(to) == history_->previous_cpus &&
           !reached(history_->no_return_until);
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
  if (state.needs_regrouping()) return std::nullopt;
  const bool changed = std::exchange(version_seen_, state.version()) != state.version();
  if (!changed && (!next_look_ || now < *next_look_)) return std::nullopt;
  if (changed || !sweeping_) {
    examined_ = 0;
    look_after_sweep_.reset();
  }

  const std::vector<Goal> goals = list_goals(state, scheduler.lanes());
  note_candidates(scheduler, goals, now);
  const std::size_t batch = std::max(8U, kCpusExamined / state.machine().cpus().size());
  if (goals.size() <= batch) cursor_ = 0;
  next_look_ = look_after_sweep_;
  for (std::size_t step = 0; step < batch && examined_ < goals.size(); ++step, ++examined_) {
    auto move = Search(*this, state, goals[cursor_++ % goals.size()], now).run();
    if (!move) continue;
    History& history = histories_[move->apid];
    history.proposed = true;
    history.leaving = state.applications().find(move->apid).cpus;
    sweeping_ = false;
    return move;
  }
  sweeping_ = examined_ < goals.size();
  look_after_sweep_ = next_look_;
  if (sweeping_) gang::bring_forward(next_look_, now + 1ms);
  return std::nullopt;
}

void Balancer::note_candidates(const gang::Scheduler& scheduler, const std::vector<Goal>& goals,
                               Time now) {
  const gang::State& state = scheduler.state();
  const auto sleepers = std::ranges::count(state.active(), true, &gang::Application::asleep);
  if (std::exchange(sleepers_, sleepers) < sleepers) last_sleeper_found_ = now;
  const auto before = std::exchange(candidates_, {});
  if (!scheduler.lanes().has_sleepers || state.launched().size() <= kGangsWatchedAtOnce) return;
  for (const Goal& goal : goals) {
    const auto known = before.find(goal.app->apid());
    candidates_[goal.app->apid()] = known == before.end() ? goal.app->in_slices : known->second;
  }
}

void Balancer::report(Apid apid, bool arrived, Bytes moved, Duration took, Time now) {
  if (arrived && moved >= kLeastBytesForRate) {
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
  const Duration cooldown =
      std::max(kShortestCooldown, took * kCooldownFactor) * (1 << history.failures);
  history.cooldown_until =
      now + (ours || !arrived ? cooldown : std::max(cooldown, kCooldownAfterOrder));
  if (arrived) {
    history.previous_cpus = std::exchange(history.leaving, {});
    history.no_return_until = now + cooldown * kCooldownsBeforeReturn;
  }
}

Duration Balancer::cost_of(Bytes bytes) const {
  const std::chrono::duration<double> copying(static_cast<double>(bytes) / bytes_per_second_);
  return overhead_ + std::chrono::ceil<Duration>(copying);
}

}  // namespace psched::migrate
