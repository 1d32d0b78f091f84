#include "gang/slicing/shares.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace psched::gang {
namespace {

// Past use puts at most a factor of two between any two users, in steps that noise does not reach.
constexpr double kStepsPerDoubling = 8;
constexpr double kMostSteps = 4;
// Everyone counts as having had their part of the machine for this long, so that a head start of a
// moment is nothing.
constexpr double kSecondsTakenAsUsed = 20;

// The part of an error that one review makes up for. Measurements lag, so with more it would swing.
constexpr double kGain = 0.6;
constexpr double kMostLogCorrection = 2.1;  // Eight times, either way.

Duration shortest_period(const Timetable& timetable) {
  Duration period = std::chrono::milliseconds(200);
  for (const Timetable::Lane& lane : timetable.lanes) {
    if (lane.parties.size() < 2) continue;
    Duration rotation{};
    for (const Timetable::Party& party : lane.parties) rotation += party.slice;
    period = std::max(period, 2 * rotation);
  }
  return period;
}

// Only one who wants all that they are due. To give a narrow gang as much CPU time as a wide one,
// the machine would have to stand mostly idle.
bool wants_whole_share(const State& state, const Shares::User& user) {
  constexpr double kNearly = 0.9;
  return user.load >= kNearly * user.due * state.machine().cpus().size();
}

double share_of(const State& state, UserId uid, const Shares::User& user) {
  const double share = state.account(uid).weight * user.past_use_factor;
  if (!user.is_held) return share;
  // One who fills half of the machine needs twice the time. Measuring has to find only the rest.
  const double narrowness = std::max(1.0, state.machine().cpus().size() / user.load);
  return share * std::exp(std::min(std::log(narrowness) + user.log_correction, kMostLogCorrection));
}

}  // namespace

void Shares::review(State& state, const Timetable& timetable) {
  const Time now = state.now();
  const Duration period = shortest_period(timetable);
  const bool changed = std::exchange(gangs_, state.launched().size()) != state.launched().size();
  const bool due = !last_review_ || now - *last_review_ >= period;
  if (changed) steady_since_ = now;
  if (due || changed) {
    survey(state);
    weigh_past_use(state);
    if (due) {
      last_review_ = now;
      correct(state);
    }
    for (const auto& [uid, user] : users_) state.set_share(uid, share_of(state, uid, user));
  }
  // The longer that nothing has changed, the less there is left to correct.
  next_review_.reset();
  const Time last = last_review_.value_or(now);
  const auto held =
      std::ranges::count_if(users_, [](const auto& user) { return user.second.is_held; });
  if (held > 1) next_review_ = last + std::max(period, (last - steady_since_) / 2);
}

void Shares::survey(const State& state) {
  std::map<UserId, User> found;
  for (const auto& [uid, load] : outside_load_) found[uid].priority = 1;
  for (const Application* app : state.active()) {
    if (!app->competes() || app->prime) continue;
    User& user = found[app->posting.uid];
    user.load += app->load();
    user.priority = std::max(user.priority, priority_factor(*app));
  }
  for (auto& [uid, user] : found) {
    const auto known = users_.find(uid);
    if (known == users_.end()) continue;
    user.log_correction = known->second.log_correction;
    user.charged = known->second.charged;
  }
  users_ = std::move(found);
}

void Shares::weigh_past_use(const State& state) {
  double past = kSecondsTakenAsUsed * state.machine().cpus().size();
  double weights = 0;
  for (const auto& [uid, user] : users_) weights += state.account(uid).weight;
  const double granted = past / weights;
  for (const auto& [uid, user] : users_) past += state.account(uid).past_cpu_time;

  double claims = 0;
  for (auto& [uid, user] : users_) {
    const Account& account = state.account(uid);
    const double fair_over_own =
        past / weights / (account.past_cpu_time / account.weight + granted);
    const double steps = std::trunc(std::log2(fair_over_own) * kStepsPerDoubling);
    user.past_use_factor =
        std::exp2(std::clamp(steps, -kMostSteps, kMostSteps) / kStepsPerDoubling);
    claims += user.due = account.weight * user.past_use_factor * user.priority;
  }
  // Exact shares cost idle CPUs. Between equals, equal turns are fair enough.
  const bool weights_differ = std::ranges::any_of(users_, [&](const auto& user) {
    return state.account(user.first).weight != state.account(users_.begin()->first).weight;
  });
  for (auto& [uid, user] : users_) {
    user.due /= claims;
    user.is_held = weights_differ && wants_whole_share(state, user);
  }
}

void Shares::correct(const State& state) {
  std::vector<std::pair<User*, double>> compared;
  double due = 0;
  double all_used = 0;
  for (auto& [uid, user] : users_) {
    const double charged = state.account(uid).cpu_time;
    const double used = charged - std::exchange(user.charged, charged).value_or(charged);
    if (!user.is_held) {
      user.log_correction = 0;
    } else if (used > 0) {
      compared.emplace_back(&user, used);
      due += user.due;
      all_used += used;
    }
  }
  for (const auto& [user, used] : compared) {
    const double shortfall = std::max(-1.0, 1 - (used / all_used) / (user->due / due));
    const double corrected = compared.size() > 1 ? user->log_correction + kGain * shortfall : 0;
    user->log_correction = std::clamp(corrected, -kMostLogCorrection, kMostLogCorrection);
  }
}

}  // namespace psched::gang
