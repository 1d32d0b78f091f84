#include "migrate/balancer_goals.h"

#include <algorithm>
#include <climits>
#include <numeric>
#include <utility>

#include "gang/moves/relocation.h"
#include "gang/slicing/deferral.h"
#include "gang/state/room.h"

namespace psched::migrate {
namespace {

using gang::Application;
using gang::Party;
using gang::PartyList;
using gang::State;

// Only a drain overrides a -cc list.
bool movable(const State& state, const Application& app) {
  return !app.moving() && !app.terminated && app.malleable.offered.empty() &&
         (!app.request().pinned() || state.site().drained().intersects(app.cpus));
}

bool must_leave(const State& state, const Application& app) {
  return app.blocked_by_prime || app.blocked_by_booking ||
         state.site().drained().intersects(app.cpus);
}

// A sleeper has no use for more slices, and takes none from the gangs beside it.
bool serves_only_a_sleeper(const gang::Lanes& lanes, const Goal& goal) {
  return goal.purpose == Purpose::leave_sleepers && goal.app->asleep && lanes.has_sleepers;
}

// Worth it only if, CPU for CPU, everything in the way has somewhere to go.
void list_blockers(const State& state, std::vector<Goal>& goals) {
  for (const gang::Earmark& earmark : state.earmarks()) {
    const CpuSet missing = unavailable_cpus(state, earmark);
    const gang::Partition& partition = state.site().partitions()[earmark.partition];
    const gang::Room room = open_room(state, state.earmarks());
    if (missing.empty() || (room.cpus & partition.cpus).size() < missing.size()) continue;
    for (const Application* app : state.launched()) {
      if (app->prime || !app->cpus.intersects(missing)) continue;
      goals.push_back({Purpose::make_room, app});
    }
  }
}

void list_smallest_party(const State& state, const PartyList& parties, std::vector<Goal>& goals) {
  const auto size = [](const Party& party) { return party.resident_cpus().size(); };
  const Party& smallest = *std::ranges::min_element(parties, {}, size);
  const CpuSet& partition = state.site().partition_of(*smallest.cpus().begin()).cpus;
  const unsigned usable = (partition - state.site().drained() - state.prime_cpus()).size();
  std::vector<unsigned> gaps;
  for (const Party& party : parties) {
    if (&party != &smallest) gaps.push_back(usable - std::min(usable, size(party)));
  }
  if (std::reduce(gaps.begin(), gaps.end()) < size(smallest)) return;
  std::vector widest_first(smallest.residents().begin(), smallest.residents().end());
  std::ranges::stable_sort(widest_first, std::greater<>(),
                           [](const Application* app) { return app->cpus.size(); });
  for (const Application* app : widest_first) {
    const auto gap = std::ranges::max_element(gaps);
    if (*gap < app->cpus.size() || !movable(state, *app)) return;
    *gap -= app->cpus.size();
  }
  for (const Application* app : widest_first) {
    goals.push_back({Purpose::empty_party, app, &parties, &smallest});
  }
}

void list_sliced(const State& state, Purpose purpose, const PartyList& parties,
                 std::vector<Goal>& goals) {
  const CpuSet& partition = state.site().partition_of(*parties.front().cpus().begin()).cpus;
  const auto full = [&](const Party& party) { return party.cpus().includes(partition); };
  if (state.site().partitions().size() == 1 && std::ranges::all_of(parties, full)) return;
  // The newest parties first: their gangs have the least to lose in caches and memory.
  for (auto party = parties.rbegin(); party != parties.rend(); ++party) {
    for (const Application* app : party->residents())
      goals.push_back({purpose, app, &parties, &*party});
  }
}

void list_deferred(const State& state, std::vector<Goal>& goals) {
  const unsigned cpus = state.machine().cpus().size();
  for (const Application* app : state.next_in_line()) {
    if (app->standing.cpus_ahead + app->cpus.size() <= cpus)
      goals.push_back({Purpose::undefer, app});
  }
}

// The most gangs that want to run on any one of its CPUs, itself among them.
int crowd_around(const State& state, const Application& app) {
  int most = 0;
  for (const Cpu cpu : app.cpus) most = std::max(most, state.cpus().busy(cpu));
  return most;
}

// Independent gangs share CPUs within a party, so the parties do not show that they are crowded.
void list_crowded(const State& state, std::vector<Goal>& goals) {
  if (state.sharing() == gang::Sharing::none) return;
  int least = INT_MAX;
  for (const Cpu cpu : state.cpus().open()) least = std::min(least, state.cpus().busy(cpu));
  for (const Application* app : state.active()) {
    if (!app->independent || !app->competes()) continue;
    if (crowd_around(state, *app) - 1 > least) goals.push_back({Purpose::spread, app});
  }
}

// Where fewer others want to run. A coupled gang's CPUs would cost that one a turn.
std::vector<Target> less_crowded_cpus(const State& state, const Application& app,
                                      CpuSet reachable) {
  for (const Application* other : state.active()) {
    if (!other->independent && !other->asleep) reachable -= other->cpus - app.cpus;
  }
  const int crowd = crowd_around(state, app);
  Target target{.gain = 1.0 / (crowd * (crowd - 1))};
  for (const Cpu cpu : reachable) {
    const int with_it = state.cpus().busy(cpu) + (app.cpus.contains(cpu) ? 0 : 1);
    if (with_it < crowd) target.cpus.insert(cpu);
  }
  return {target};
}

// Where it would run in every party that it does now, and in more, at nobody's expense.
std::vector<Target> freer_cpus(const Goal& goal, const CpuSet& reachable) {
  const Application& app = *goal.app;
  const unsigned width = app.cpus.size();
  std::vector<CpuSet> gaps;
  std::size_t turns = 0;
  for (const Party& party : *goal.parties) {
    const bool runs = std::ranges::find(party.gangs(), &app) != party.gangs().end();
    turns += runs ? 1 : 0;
    CpuSet gap = reachable - (runs ? party.cpus() - app.cpus : party.cpus());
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
        {common, static_cast<double>(count - turns) / static_cast<double>(goal.parties->size())});
  }
  std::ranges::reverse(targets);
  return targets;
}

// Where it could be launched today.
std::vector<Target> open_gaps(const State& state, const Application& app) {
  const gang::Room room = room_for(state, app.posting, state.earmarks());
  CpuSet kept = app.preempted ? CpuSet{} : app.cpus;
  for (const gang::Earmark& earmark : state.earmarks()) kept -= earmark.cpus;
  return {{room.cpus | kept, 1}};
}

// Deferred gangs may hold all of a CPU's slots while it idles, so those do not keep another away.
CpuSet with_turn_to_spare(const State& state, const Application& app) {
  const CpuSet open = permitted_cpus(state, app.posting) - state.cpus().exclusive();
  return (open - state.cpus().open()).where([&](Cpu cpu) {
    return std::cmp_less(state.cpus().busy(cpu), state.site().partition_of(cpu).cpu_factor);
  });
}

std::vector<Target> other_parties(const Goal& goal, const CpuSet& reachable) {
  const double gain = 1 / static_cast<double>(goal.parties->size());
  std::vector<Target> targets;
  for (const Party& party : *goal.parties) {
    CpuSet gap = reachable - party.resident_cpus();
    if (&party == goal.home || gap.size() < goal.app->cpus.size()) continue;
    targets.push_back({std::move(gap), gain});
  }
  return targets;
}

}  // namespace

std::vector<Goal> list_goals(const State& state, const gang::Lanes& lanes) {
  std::vector<Goal> goals;
  const gang::Applications displaced = state.applications().displaced_or_prime();
  for (const Application* app : state.site().drained().empty() ? displaced : state.launched()) {
    if (must_leave(state, *app)) goals.push_back({Purpose::leave, app});
  }
  if (state.site().settings().migrate_enabled) {
    list_blockers(state, goals);
    for (const Application* app : displaced) {
      if (app->preempted) goals.push_back({Purpose::resume, app});
    }
    list_deferred(state, goals);
    for (const PartyList& parties : lanes.taking_turns()) {
      if (parties.size() < 2) continue;
      list_smallest_party(state, parties, goals);
      list_sliced(state, Purpose::more_slices, parties, goals);
    }
    list_crowded(state, goals);
    for (const PartyList& parties : lanes.everyone) {
      if (parties.size() < 2 || !lanes.has_sleepers || state.cpus().unoccupied().empty()) continue;
      list_sliced(state, Purpose::leave_sleepers, parties, goals);
    }
  }
  std::erase_if(goals, [&](const Goal& goal) {
    return !movable(state, *goal.app) || serves_only_a_sleeper(lanes, goal);
  });
  return goals;
}

std::vector<Target> targets_for(const State& state, const Goal& goal) {
  const Application& app = *goal.app;
  CpuSet reachable = reachable_cpus(state, app);
  switch (goal.purpose) {
    case Purpose::leave:
      return {{reachable - state.site().drained(), 1}};
    case Purpose::resume:
    case Purpose::make_room:
      return open_gaps(state, app);
    case Purpose::undefer:
      return {{(reachable | with_turn_to_spare(state, app)) - cpus_ahead_of(state, app), 1}};
    case Purpose::more_slices:
      return freer_cpus(goal, reachable - (state.cpus().disturbed() - app.cpus));
    case Purpose::spread:
      return less_crowded_cpus(state, app, reachable - (state.cpus().disturbed() - app.cpus));
    case Purpose::empty_party:
      return other_parties(goal, reachable);
    case Purpose::leave_sleepers:
      return freer_cpus(goal, reachable & (state.cpus().unoccupied() | app.cpus));
  }
  return {};
}

std::string describe(const State& state, const Goal& goal) {
  const Application& app = *goal.app;
  switch (goal.purpose) {
    case Purpose::leave:
      if (app.blocked_by_prime)
        return fmt::format("prime application {} has its CPUs", *app.blocked_by_prime);
      return app.blocked_by_booking ? "another user has booked its node"
                                    : "its node is being drained";
    case Purpose::resume:
      return "it was preempted, and other CPUs have room for it";
    case Purpose::undefer:
      return "it was deferred, and its owner's other applications leave room elsewhere";
    case Purpose::make_room:
      return fmt::format("to make room for posted application {}",
                         std::ranges::find(state.earmarks(), "", &gang::Earmark::pool)->apid);
    case Purpose::empty_party:
      return fmt::format("to remove one of {} parties", goal.parties->size());
    case Purpose::spread:
      return "other CPUs are less crowded";
    case Purpose::more_slices:
    case Purpose::leave_sleepers:
      break;
  }
  return "it shares its CPUs while others are idle";
}

}  // namespace psched::migrate
