#include "gang/policy/shares.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <unordered_map>
#include <utility>

namespace psched::gang {

std::vector<Duration> share_time(const Lineup& lineup, Duration slice) {
  // Beyond this, a priority orders the posted list but takes no more time from the others.
  constexpr int kStrongestPriority = 3;
  constexpr Duration kShortestSlice = std::chrono::milliseconds(1);

  struct Presence {
    unsigned parties = 0;
    const Party* last = nullptr;
  };
  std::unordered_map<UserId, Presence> users;
  for (const Party& party : lineup) {
    for (const Application* app : std::span(party.gangs).first(party.residents)) {
      Presence& presence = users[app->posting.uid];
      presence.parties += std::exchange(presence.last, &party) == &party ? 0 : 1;
    }
  }
  std::vector<double> weights;
  for (const Party& party : lineup) {
    double& weight = weights.emplace_back(0);
    for (const Application* app : std::span(party.gangs).first(party.residents)) {
      const int steps =
          std::clamp(app->request().priority, -kStrongestPriority, kStrongestPriority);
      weight = std::max(weight, std::ldexp(1.0, steps) / users[app->posting.uid].parties);
    }
  }
  std::vector<Duration> slices;
  if (weights.empty()) return slices;
  const double heaviest = std::ranges::max(weights);
  for (const double weight : weights) {
    slices.push_back(
        std::max(kShortestSlice, std::chrono::round<Duration>(slice * (weight / heaviest))));
  }
  return slices;
}

}  // namespace psched::gang
