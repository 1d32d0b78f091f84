#include "gang/policy/preemption.h"

#include <algorithm>
#include <climits>
#include <tuple>
#include <unordered_map>

#include "gang/state/room.h"

namespace psched::gang {
namespace {

bool can_be_preempted(const Application& app) {
  return !app.prime && !app.posting.reservation && !app.moving() && !app.request().exclusive;
}

// Adds to the room what these victims could give up.
void add_room_of(const State& state, const Victims& victims, const CpuSet& permitted,
                 Earmarks respected, Room& room) {
  std::vector<int> slots_given(state.machine().cpu_limit());
  std::vector<CpuSet> freed(state.parties().taken().size());
  CpuSet their_cpus;
  for (const Application* victim : victims) {
    for (const Cpu cpu : victim->cpu_use.slots) ++slots_given[cpu];
    their_cpus |= victim->cpu_use.slots;
    if (victim->home) freed[*victim->home] |= victim->cpus;
  }
  for (const Cpu cpu : (their_cpus & permitted) - state.cpus().exclusive()) {
    if (state.cpus().free_slots(cpu) + slots_given[cpu] > 0) room.cpus.insert(cpu);
  }
  for (std::size_t party = 0; party < freed.size() && room.party_gaps; ++party) {
    if (freed[party].empty()) continue;
    CpuSet& gap =
        room.party_gaps->emplace_back(room.cpus - (state.parties().taken()[party] - freed[party]));
    for (const Earmark& earmark : respected) {
      if (earmarked_party(state, earmark) == party) gap -= earmark.cpus;
    }
  }
}

}  // namespace

Preemption::Survey& Preemption::survey() const {
  if (survey_) return *survey_;
  Survey& survey = survey_.emplace(Survey{.lowest_rank = INT_MAX});
  for (const Application* app : state_.launched()) {
    if (!can_be_preempted(*app)) continue;
    survey.lowest_rank = std::min(survey.lowest_rank, app->rank());
    survey.any_blocked_by_booking |= app->blocked_by_booking;
  }
  return survey;
}

const Victims& Preemption::over_share() const {
  if (const auto& known = survey().over_share) return *known;
  Victims found;
  // For each user: the CPUs where they have at least one gang, at least two, and so on.
  std::unordered_map<const UserTotals*, std::vector<CpuSet>> occupied;
  for (const Application* app : state_.launched()) {
    const unsigned allowed =
        std::max(1U, state_.site().partition_of(*app->cpus.begin()).cpu_factor / 2);
    if (app->user->launched <= allowed) continue;
    std::vector<CpuSet>& depths = occupied[app->user];
    if (depths.size() >= allowed && depths[allowed - 1].intersects(app->cpus) &&
        can_be_preempted(*app)) {
      found.push_back(app);
    } else if (app->runnable()) {
      if (depths.size() < allowed) depths.emplace_back();
      for (std::size_t depth = depths.size() - 1; depth > 0; --depth)
        depths[depth] |= depths[depth - 1] & app->cpus;
      depths.front() |= app->cpus;
    }
  }
  Room room = open_room(state_, {});
  add_room_of(state_, found, state_.machine().cpus(), {}, room);
  survey().widest_for_shares = room.widest();
  return survey().over_share.emplace(std::move(found));
}

Victims Preemption::victims(const Application& app) const {
  Victims victims;
  if (app.posting.reservation || app.request().exclusive) return victims;
  const int rank = app.rank();
  const auto outranked = [&](const Application* other) {
    return can_be_preempted(*other) && (other->rank() < rank || other->blocked_by_booking);
  };
  if (rank > survey().lowest_rank || survey().any_blocked_by_booking) {
    std::ranges::copy_if(state_.launched(), back_inserter(victims), outranked);
  }
  if (app.user->launched == 0 && !app.posting.batch) {
    std::ranges::copy_if(over_share(), back_inserter(victims), [&](const Application* other) {
      return other->rank() == rank && !outranked(other);
    });
  }
  return victims;
}

bool Preemption::widen(const Application& app, Earmarks respected, Room& room) const {
  const Victims all = victims(app);
  add_room_of(state_, all, permitted_cpus(state_, app.posting), respected, room);
  return !all.empty();
}

void preempt_for_gap(AdmissionControls& controls, const CpuSet& cpus, const Victims& victims) {
  const PartyLedger& parties = controls.state().parties();
  const Partition& partition = controls.state().site().partition_of(*cpus.begin());
  if (!parties.full(partition)) return;
  Victims cheapest;
  unsigned fewest_cpus = UINT_MAX;
  for (const unsigned party : parties.in(partition)) {
    Victims in_the_way;
    CpuSet cleared;
    for (const Application* victim : victims) {
      if (victim->home != party || !victim->cpus.intersects(cpus)) continue;
      in_the_way.push_back(victim);
      cleared |= victim->cpus;
    }
    // Among equals the later party, whose gangs are the newer.
    if (cpus.intersects(parties.taken()[party] - cleared) || cleared.size() > fewest_cpus) continue;
    fewest_cpus = cleared.size();
    cheapest = std::move(in_the_way);
  }
  for (const Application* victim : cheapest) controls.preempt(*victim);
}

void preempt_for_slots(AdmissionControls& controls, const Application& app, Victims victims) {
  // First those that are not running anyway, then the least important, then the newest.
  std::ranges::sort(victims, {}, [](const Application* victim) {
    return std::tuple(victim->runnable(), victim->request().priority, ~number(victim->apid()));
  });
  const auto overfull = [&](Cpu cpu) { return controls.state().cpus().vacant_slots(cpu) < 0; };
  for (const Application* victim : victims) {
    if (victim->preempted || !victim->cpu_use.slots.intersects(app.cpus)) continue;
    const CpuSet shared = victim->cpu_use.slots & app.cpus;
    if (std::any_of(shared.begin(), shared.end(), overfull)) controls.preempt(*victim);
  }
}

void resume_preempted(State& state) {
  std::vector<const Application*> waiting;
  std::ranges::copy_if(state.launched(), back_inserter(waiting), &Application::preempted);
  std::ranges::stable_sort(waiting, std::greater<>(), &Application::rank);
  const auto vacant = [&](Cpu cpu) { return state.cpus().vacant_slots(cpu) > 0; };
  for (const Application* app : waiting) {
    const CpuSet& slots = app->cpu_use.slots;
    if (std::all_of(slots.begin(), slots.end(), vacant)) state.set_preempted(*app, false);
  }
}

void reinstate(State& state, const Application& app) {
  state.set_preempted(app, false);
  AdmissionControls controls(state);
  preempt_for_slots(controls, app, Preemption(state).victims(app));
}

}  // namespace psched::gang
