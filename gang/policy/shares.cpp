#include "gang/policy/shares.h"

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

}  // namespace

void Shares::review(State& state, const Timetable& timetable) {
  const Time now = state.now();
  const Duration period = shortest_period(timetable);
  if (std::exchange(gangs_, state.launched().size()) != state.launched().size())
    steady_since_ = now;
  if (!last_review_ || now - *last_review_ >= period) {
    last_review_ = now;
    state.fade_past_use();
    users_ = survey(state);
    weigh_past_use(state);
    if (state.shares().weighted()) correct(state);
    for (const auto& [uid, user] : users_) {
      state.set_share(uid, state.shares().of(uid).weight * user.past_use_factor *
                               std::exp(user.log_correction));
    }
  }
  // The longer that nothing has changed, the less there is left to correct.
  next_review_.reset();
  if (state.shares().weighted() && gangs_ > 1)
    next_review_ = *last_review_ + std::max(period, (*last_review_ - steady_since_) / 2);
}

std::map<UserId, Shares::User> Shares::survey(const State& state) {
  std::map<UserId, User> found;
  for (const auto& [uid, load] : outside_load_) found[uid].priority = 1;
  for (const Application* app : state.launched()) {
    if (!app->runnable() || app->asleep || app->prime) continue;
    User& user = found[app->posting.uid];
    user.load += app->load();
    user.priority = std::max(user.priority, priority_factor(*app));
  }
  const std::map<UserId, double> before = std::exchange(charged_, {});
  for (auto& [uid, user] : found) {
    charged_[uid] = state.shares().of(uid).charged;
    if (!before.contains(uid)) continue;
    user.used = charged_[uid] - before.at(uid);
    if (state.shares().weighted()) user.log_correction = users_.at(uid).log_correction;
  }
  return found;
}

void Shares::weigh_past_use(const State& state) {
  double past = kSecondsTakenAsUsed * state.machine().cpus().size();
  double weights = 0;
  for (const auto& [uid, user] : users_) weights += state.shares().of(uid).weight;
  const double granted = past / weights;
  for (const auto& [uid, user] : users_) past += state.shares().of(uid).past;

  double claims = 0;
  for (auto& [uid, user] : users_) {
    const UserAccount& account = state.shares().of(uid);
    const double fair_over_own = past / weights / (account.past / account.weight + granted);
    const double steps = std::trunc(std::log2(fair_over_own) * kStepsPerDoubling);
    user.past_use_factor =
        std::exp2(std::clamp(steps, -kMostSteps, kMostSteps) / kStepsPerDoubling);
    claims += user.due = account.weight * user.past_use_factor * user.priority;
  }
  for (auto& [uid, user] : users_) user.due /= claims;
}

// Only among those who want all that they are due. To give a narrow gang as much CPU time as a wide
// one, the machine would have to stand mostly idle.
void Shares::correct(const State& state) {
  constexpr double kNearly = 0.9;
  std::vector<User*> wanting;
  double due = 0;
  double used = 0;
  for (auto& [uid, user] : users_) {
    if (user.load < kNearly * user.due * state.machine().cpus().size()) {
      user.log_correction = 0;
    } else if (user.used > 0) {
      wanting.push_back(&user);
      due += user.due;
      used += user.used;
    }
  }
  for (User* user : wanting) {
    const double shortfall = std::max(-1.0, 1 - (user->used / used) / (user->due / due));
    const double corrected = wanting.size() > 1 ? user->log_correction + kGain * shortfall : 0;
    user->log_correction = std::clamp(corrected, -kMostLogCorrection, kMostLogCorrection);
  }
}

}  // namespace psched::gang
