#include "gang/slicing/turns.h"

#include <algorithm>
#include <functional>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "gang/placement/placer.h"

namespace psched::gang {
namespace {

PartyList first_fit(Applications gangs, const PartyRules& rules) {
  PartyList parties;
  for (const Application* app : gangs) {
    const auto tried = std::span(parties).last(std::min(parties.size(), kPartiesTried));
    if (std::ranges::none_of(tried, [&](Party& party) { return party.add_resident(*app); })) {
      parties.emplace_back(rules).add_resident(*app);
    }
  }
  return parties;
}

// The largest sum of `value` over the gangs that have one CPU in common.
double deepest(Applications gangs, const auto& value) {
  std::vector<double> sums;
  double most = 0;
  for (const Application* app : gangs) {
    const double own = value(app);
    for (const Cpu cpu : app->cpus) {
      if (cpu >= sums.size()) sums.resize(cpu + 1);
      most = std::max(most, sums[cpu] += own);
    }
  }
  return most;
}

double age_factor(const Application* app) { return app->standing.weight; }

// Divides each user's time among their gangs.
class Parts {
 public:
  // Gangs that run at the same time.
  void count(Applications gangs, bool overlapping) {
    ++round_;
    std::unordered_map<UserId, std::vector<const Application*>> stacked;
    for (const Application* app : gangs) {
      User& user = users_[app->posting.uid];
      if (overlapping) {
        stacked[app->posting.uid].push_back(app);
        continue;
      }
      if (std::exchange(user.last_round, round_) != round_) user.in_last_round = 0;
      const double more = std::max(0.0, age_factor(app) - user.in_last_round);
      user.in_last_round += more;
      user.depth += more;
    }
    for (const auto& [uid, own] : stacked) users_[uid].depth += deepest(own, age_factor);
  }

  double operator()(const Application* app) const {
    const double of_owners_time = age_factor(app) / users_.at(app->posting.uid).depth;
    return app->user->share * priority_factor(*app) * of_owners_time;
  }

 private:
  struct User {
    double depth = 0;  // How many young gangs' turns it would take to run each of theirs once.
    unsigned last_round = 0;
    double in_last_round = 0;
  };

  std::unordered_map<UserId, User> users_;
  unsigned round_ = 0;
};

void scale_to_one(std::vector<double>& weights) {
  if (weights.empty()) return;
  const double heaviest = std::ranges::max(weights);
  for (double& weight : weights) weight /= heaviest;
}

}  // namespace

// First fit, taking the gangs party by party, can merge parties but never adds one. Taking the
// parties in reverse often finds a merge that the forward order misses.
PartyList group(Applications gangs, const PartyRules& rules) {
  PartyList parties = first_fit(gangs, rules);
  if (parties.size() > 1) {
    // A party that two users share gives both the same time, whatever their weights.
    std::vector<const Application*> sorted(gangs.begin(), gangs.end());
    std::ranges::stable_sort(sorted, {}, [](const Application* app) { return app->posting.uid; });
    PartyList by_user = first_fit(sorted, rules);
    if (by_user.size() <= parties.size()) parties = std::move(by_user);
  }
  if (parties.size() <= 2) return parties;
  std::vector<const Application*> reversed;
  std::for_each(parties.rbegin(), parties.rend(), [&](const Party& party) {
    reversed.insert(reversed.end(), party.gangs().begin(), party.gangs().end());
  });
  PartyList other = first_fit(reversed, rules);
  if (other.size() < parties.size()) return other;
  return parties;
}

void add_guests(PartyList& parties) {
  struct Guest {
    const Application* app = nullptr;
    std::size_t home = 0;
    std::size_t tried = 0;  // How many of the parties after its own it has been offered to.
  };
  std::vector<Guest> guests;
  for (std::size_t home = 0; home < parties.size(); ++home) {
    for (const Application* app : parties[home].residents()) guests.push_back({app, home});
  }
  const std::size_t most = std::min(parties.size(), kPartiesTried);
  while (!guests.empty()) {
    for (Guest& guest : guests) {
      while (++guest.tried < most) {
        if (parties[(guest.home + guest.tried) % parties.size()].add_guest(*guest.app)) break;
      }
    }
    std::erase_if(guests, [&](const Guest& guest) { return guest.tried >= most; });
  }
}

std::vector<Duration> slices(const PartyList& parties, Duration slice) {
  Parts parts;
  for (const Party& party : parties) parts.count(party.residents(), party.overlapping());
  std::vector<double> claims;
  for (const Party& party : parties) {
    claims.push_back(party.overlapping()
                         ? deepest(party.residents(), parts)
                         : parts(std::ranges::max(party.residents(), {}, std::cref(parts))));
  }
  scale_to_one(claims);
  std::vector<Duration> lengths;
  lengths.reserve(claims.size());
  for (const double weight : claims) {
    lengths.push_back(std::max(kShortestTurn, std::chrono::round<Duration>(slice * weight)));
  }
  return lengths;
}

std::vector<double> weights(Applications gangs) {
  Parts parts;
  parts.count(gangs, /*overlapping=*/true);
  std::vector<double> claims(gangs.size());
  std::ranges::transform(gangs, claims.begin(), std::cref(parts));
  scale_to_one(claims);
  return claims;
}

}  // namespace psched::gang
