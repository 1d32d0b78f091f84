#include "gang/policy/fair_slicing.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

namespace psched::gang {
namespace {

PartyList first_fit(Applications gangs, std::optional<Bytes> memory_limit) {
  PartyList parties;
  for (const Application* app : gangs) {
    if (std::ranges::none_of(parties, [&](Party& party) { return party.add_resident(*app); })) {
      parties.emplace_back(memory_limit).add_resident(*app);
    }
  }
  return parties;
}

}  // namespace

// First fit, taking the gangs party by party, can merge parties but never adds one. Taking the
// parties in reverse often finds a merge that the forward order misses.
PartyList FairSlicing::group(Applications gangs, std::optional<Bytes> memory_limit) const {
  PartyList parties = first_fit(gangs, memory_limit);
  if (parties.size() <= 2) return parties;
  std::vector<const Application*> reversed;
  std::for_each(parties.rbegin(), parties.rend(), [&](const Party& party) {
    reversed.insert(reversed.end(), party.gangs().begin(), party.gangs().end());
  });
  PartyList other = first_fit(reversed, memory_limit);
  if (other.size() < parties.size()) return other;
  return parties;
}

void FairSlicing::add_guests(PartyList& parties) const {
  struct Guest {
    const Application* app = nullptr;
    std::size_t home = 0;
    std::size_t tried = 0;  // How many of the parties after its own it has been offered to.
  };
  std::vector<Guest> guests;
  for (std::size_t home = 0; home < parties.size(); ++home) {
    for (const Application* app : parties[home].residents()) guests.push_back({app, home});
  }
  while (!guests.empty()) {
    for (Guest& guest : guests) {
      while (++guest.tried < parties.size()) {
        if (parties[(guest.home + guest.tried) % parties.size()].add_guest(*guest.app)) break;
      }
    }
    std::erase_if(guests, [&](const Guest& guest) { return guest.tried >= parties.size(); });
  }
}

std::vector<Duration> FairSlicing::slices(const PartyList& parties, Duration slice) const {
  // Beyond this, a priority orders the posted list but takes no more time from the others.
  constexpr int kStrongestPriority = 3;
  constexpr Duration kShortestTurn = std::chrono::milliseconds(1);

  struct Presence {
    unsigned parties = 0;
    const Party* last = nullptr;
  };
  std::unordered_map<UserId, Presence> users;
  for (const Party& party : parties) {
    for (const Application* app : party.residents()) {
      Presence& presence = users[app->posting.uid];
      presence.parties += std::exchange(presence.last, &party) == &party ? 0 : 1;
    }
  }
  std::vector<double> weights;
  for (const Party& party : parties) {
    double& weight = weights.emplace_back(0);
    for (const Application* app : party.residents()) {
      const int steps =
          std::clamp(app->request().priority, -kStrongestPriority, kStrongestPriority);
      weight = std::max(weight, std::ldexp(1.0, steps) / users[app->posting.uid].parties);
    }
  }
  std::vector<Duration> lengths;
  if (weights.empty()) return lengths;
  const double heaviest = std::ranges::max(weights);
  for (const double weight : weights) {
    lengths.push_back(
        std::max(kShortestTurn, std::chrono::round<Duration>(slice * (weight / heaviest))));
  }
  return lengths;
}

}  // namespace psched::gang
