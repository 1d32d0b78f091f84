#include "gang/policy/seniority.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace psched::gang {
namespace {

constexpr int kPeriod = 60;  // As a multiple of /Gang/YoungSeconds.
constexpr double kGainPerPeriod = 1.0 / 8;
constexpr double kMostSeniority = 4;

bool has_several_users(Applications gangs) {
  return !gangs.empty() && gangs.front()->user->launched < gangs.size();
}

void promote_those_who_share(State& state) {
  std::unordered_map<const UserTotals*, CpuSet> wanted;
  for (const Application* app : state.launched()) wanted[app->user] |= app->cpu_use.busy;
  CpuSet seen;
  CpuSet shared;
  for (const auto& [user, cpus] : wanted) {
    shared |= seen & cpus;
    seen |= cpus;
  }
  for (const Application* app : state.launched()) {
    if (state.site().partition_of(*app->cpus.begin()).has_factor()) continue;
    if (app->runnable() && !app->asleep && wanted[app->user].intersects(shared))
      state.set_seniority(*app, std::min(app->seniority + kGainPerPeriod, kMostSeniority));
  }
}

}  // namespace

void Seniority::review(State& state) {
  if (state.shares().weighted() || !has_several_users(state.launched())) {
    if (std::exchange(next_review_, std::nullopt) && state.shares().weighted()) {
      for (const Application* app : state.launched()) state.set_seniority(*app, 1);
    }
    return;
  }
  if (next_review_ && state.now() < *next_review_) return;
  if (next_review_) promote_those_who_share(state);
  next_review_ = state.now() + state.site().settings().young() * kPeriod;
}

}  // namespace psched::gang
