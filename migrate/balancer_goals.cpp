#include "migrate/balancer_goals.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "gang/policy/relocation.h"

namespace psched::migrate {
namespace {

using gang::Application;
using gang::Lineup;
using gang::Party;
using gang::State;

// Only a drain overrides a -cc list.
bool movable(const State& state, const Application& app) {
  return !app.moving() && !app.terminated && app.malleable.offered.empty() &&
         (!app.pinned() || state.site.drained().intersects(app.cpus));
}

bool must_leave(const State& state, const Application& app) {
  return app.beneath || app.trespassing || state.site.drained().intersects(app.cpus);
}

// A sleeper has no use for more slices, and takes none from the gangs beside it.
bool serves_only_a_sleeper(const State& state, const Goal& goal) {
  return goal.purpose == Purpose::unstack && goal.app->asleep && state.parties.has_sleepers();
}

std::span<Application* const> residents(const Party& party) {
  return std::span(party.gangs).first(party.residents);
}

// Worth it only if, CPU for CPU, everything in the way has somewhere to go.
void list_blockers(const State& state, std::vector<Goal>& goals) {
  for (const gang::Claim& claim : state.claims) {
    const CpuSet blocked = blocked_cpus(state, claim);
    const gang::Partition& partition = state.site.partitions()[claim.partition];
    const gang::Room room = state.open_room(state.claims);
    unsigned spare = 0;
    for (const CpuSet& seat : room.seats.value_or(std::vector{room.cpus})) {
      spare += (seat & room.cpus & partition.cpus).size();
    }
    if (blocked.empty() || spare < blocked.size()) continue;
    const bool full = state.parties.full(partition);
    const unsigned last = full ? state.parties.in(partition).back() : 0;
    for (const Application* app : state.launched) {
      if (app->prime || (full && app->home != last) || !app->cpus.intersects(blocked)) continue;
      goals.push_back({Purpose::make_room, app});
    }
  }
}

void list_smallest_party(const State& state, const Lineup& lineup, std::vector<Goal>& goals) {
  const auto size = [](const Party& party) { return party.resident_cpus.size(); };
  const Party& smallest = *std::ranges::min_element(lineup, {}, size);
  const CpuSet& lane = state.site.partition_of(*smallest.cpus.begin()).cpus;
  const unsigned usable = (lane - state.site.drained() - state.prime_cpus).size();
  std::vector<unsigned> gaps;
  for (const Party& party : lineup) {
    if (&party != &smallest) gaps.push_back(usable - std::min(usable, size(party)));
  }
  if (std::reduce(gaps.begin(), gaps.end()) < size(smallest)) return;
  std::vector<Application*> widest_first = smallest.gangs;
  widest_first.resize(smallest.residents);
  std::ranges::stable_sort(widest_first, std::greater<>(),
                           [](const Application* app) { return app->cpus.size(); });
  for (const Application* app : widest_first) {
    const auto gap = std::ranges::max_element(gaps);
    if (*gap < app->cpus.size() || !movable(state, *app)) return;
    *gap -= app->cpus.size();
  }
  for (const Application* app : widest_first) {
    goals.push_back({Purpose::empty_party, app, &lineup, &smallest});
  }
}

void list_sliced(const State& state, Purpose purpose, const Lineup& lineup,
                 std::vector<Goal>& goals) {
  const CpuSet& lane = state.site.partition_of(*lineup.front().cpus.begin()).cpus;
  const auto full = [&](const Party& party) { return party.cpus.includes(lane); };
  if (state.site.partitions().size() == 1 && std::ranges::all_of(lineup, full)) return;
  // The newest parties first: their gangs have the least to lose in caches and memory.
  for (auto party = lineup.rbegin(); party != lineup.rend(); ++party) {
    for (const Application* app : residents(*party))
      goals.push_back({purpose, app, &lineup, &*party});
  }
}

// Where it would run in every party that it does now, and in more, at nobody's expense.
std::vector<Target> freer_cpus(const Goal& goal, const CpuSet& reachable) {
  const Application& app = *goal.app;
  const unsigned width = app.cpus.size();
  std::vector<CpuSet> gaps;
  std::size_t turns = 0;
  for (const Party& party : *goal.lineup) {
    const bool runs = std::ranges::find(party.gangs, &app) != party.gangs.end();
    turns += runs ? 1 : 0;
    CpuSet gap = reachable - (runs ? party.cpus - app.cpus : party.cpus);
    if (gap.size() >= width) gaps.push_back(std::move(gap));
  }
  std::vector<Target> targets;
  if (gaps.size() <= turns) return targets;
  std::ranges::stable_sort(gaps, std::greater<>(), &CpuSet::size);
  CpuSet common = reachable;
  std::size_t count = 0;
  for (const CpuSet& gap : gaps) {
    CpuSet narrower = common & gap;
    if (narrower.size() < width) continue;
    common = std::move(narrower);
    if (++count <= turns) continue;
    targets.push_back(
        {common, static_cast<double>(count - turns) / static_cast<double>(goal.lineup->size())});
  }
  std::ranges::reverse(targets);
  return targets;
}

// Where it could be launched today.
std::vector<Target> open_seats(const State& state, const Application& app) {
  const gang::Room room = state.room_for(app.posting, state.claims);
  CpuSet kept = app.preempted ? CpuSet{} : app.cpus;
  for (const gang::Claim& claim : state.claims) kept -= claim.cpus;
  if (!room.seats || state.site.partition_of(*app.cpus.begin()).cpu_factor == 1)
    return {{room.cpus | kept, 1}};
  std::vector<Target> targets;
  for (const CpuSet& seat : *room.seats) targets.push_back({seat & (room.cpus | app.cpus), 1});
  if (app.preempted) {
    for (Target& target : targets) target.cpus &= room.cpus;
  }
  return targets;
}

std::vector<Target> other_parties(const Goal& goal, const CpuSet& reachable) {
  const auto parties = static_cast<double>(goal.lineup->size());
  std::vector<Target> targets;
  for (const Party& party : *goal.lineup) {
    CpuSet gap = reachable - party.resident_cpus;
    if (&party == goal.home || gap.size() < goal.app->cpus.size()) continue;
    targets.push_back({std::move(gap), 1 / parties});
  }
  return targets;
}

}  // namespace

std::vector<Goal> list_goals(const State& state) {
  std::vector<Goal> goals;
  for (const Application* app : state.launched) {
    if (must_leave(state, *app)) goals.push_back({Purpose::leave, app});
  }
  if (state.site.settings().migrate_enabled && !state.cpus.open().empty()) {
    list_blockers(state, goals);
    for (const Application* app : state.launched) {
      if (app->preempted) goals.push_back({Purpose::resume, app});
    }
    for (const Lineup& lineup : state.parties.awake()) {
      if (lineup.size() < 2) continue;
      list_smallest_party(state, lineup, goals);
      list_sliced(state, Purpose::more_slices, lineup, goals);
    }
    for (const Lineup& lineup : state.parties.everyone()) {
      if (lineup.size() < 2 || !state.parties.has_sleepers() || state.cpus.unheld().empty())
        continue;
      list_sliced(state, Purpose::unstack, lineup, goals);
    }
  }
  std::erase_if(goals, [&](const Goal& goal) {
    return !movable(state, *goal.app) || serves_only_a_sleeper(state, goal);
  });
  return goals;
}

std::vector<Target> targets_for(const State& state, const Goal& goal) {
  const Application& app = *goal.app;
  CpuSet reachable = reachable_cpus(state, app);
  switch (goal.purpose) {
    case Purpose::leave:
      return {{reachable - state.site.drained(), 1}};
    case Purpose::resume:
    case Purpose::make_room:
      return open_seats(state, app);
    case Purpose::more_slices:
      return freer_cpus(goal, reachable - (state.cpus.disturbed() - app.cpus));
    case Purpose::empty_party:
      return other_parties(goal, reachable);
    case Purpose::unstack:
      return freer_cpus(goal, reachable & (state.cpus.unheld() | app.cpus));
  }
  return {};
}

std::string describe(const State& state, const Goal& goal) {
  const Application& app = *goal.app;
  switch (goal.purpose) {
    case Purpose::leave:
      if (app.beneath) return fmt::format("prime application {} has its CPUs", *app.beneath);
      return app.trespassing ? "another user has booked its node" : "its node is being drained";
    case Purpose::resume:
      return "it was preempted, and other CPUs have room for it";
    case Purpose::make_room:
      return fmt::format("to make room for posted application {}", state.claims.front().holder);
    case Purpose::empty_party:
      return fmt::format("to remove one of {} parties", goal.lineup->size());
    case Purpose::more_slices:
    case Purpose::unstack:
      break;
  }
  return "it shares its CPUs while others are idle";
}

}  // namespace psched::migrate
