#include "gang/policy/preemption.h"

#include <algorithm>
#include <climits>
#include <tuple>

namespace psched::gang {
namespace {

bool can_be_preempted(const Application& app) {
  return !app.prime && !app.posting.reservation && !app.moving() && !app.request().exclusive;
}

bool trespasses(const State& state, const Application& app) {
  return std::ranges::any_of(state.site.bookings(), [&](const auto& entry) {
    const Site::Booked& booking = entry.second;
    return booking.active && booking.uid != app.posting.uid && booking.cpus.intersects(app.cpus);
  });
}

// Adds to the room what these victims could give up.
void relieve(const State& state, const std::vector<Application*>& victims, const CpuSet& permitted,
             std::span<const Claim> respected, Room& room) {
  std::vector<int> relief(state.machine.cpu_limit());
  std::vector<CpuSet> freed(state.parties.taken().size());
  CpuSet relieved;
  for (const Application* victim : victims) {
    for (const Cpu cpu : victim->entry.slots) ++relief[cpu];
    relieved |= victim->entry.slots;
    if (victim->home) freed[*victim->home] |= victim->cpus;
  }
  for (const Cpu cpu : (relieved & permitted) - state.cpus.exclusive()) {
    if (state.cpus.free_slots(cpu) + relief[cpu] > 0) room.cpus.insert(cpu);
  }
  for (std::size_t party = 0; party < freed.size() && room.seats; ++party) {
    if (freed[party].empty()) continue;
    CpuSet& seat =
        room.seats->emplace_back(room.cpus - (state.parties.taken()[party] - freed[party]));
    for (const Claim& claim : respected) {
      if (last_party(state, claim) == party) seat -= claim.cpus;
    }
  }
}

}  // namespace

Preemption::Survey& Preemption::survey() const {
  if (survey_) return *survey_;
  Survey& survey = survey_.emplace(Survey{.lowest_rank = INT_MAX});
  for (const Application* app : state_.launched) {
    if (!can_be_preempted(*app)) continue;
    survey.lowest_rank = std::min(survey.lowest_rank, PostedList::rank_of(*app));
    survey.any_trespasser |= app->trespassing;
  }
  return survey;
}

const std::vector<Application*>& Preemption::stacked() const {
  auto& stacked = survey().stacked;
  if (stacked) return *stacked;
  stacked.emplace();
  // For each user: the CPUs where they have at least one gang, at least two, and so on.
  std::unordered_map<const User*, std::vector<CpuSet>> held;
  for (Application* app : state_.launched) {
    const unsigned allowed =
        std::max(1U, state_.site.partition_of(*app->cpus.begin()).cpu_factor / 2);
    if (app->user->launched <= allowed) continue;
    std::vector<CpuSet>& depths = held[app->user];
    if (depths.size() >= allowed && depths[allowed - 1].intersects(app->cpus) &&
        can_be_preempted(*app)) {
      stacked->push_back(app);
    } else if (app->runnable()) {
      if (depths.size() < allowed) depths.emplace_back();
      for (std::size_t depth = depths.size() - 1; depth > 0; --depth)
        depths[depth] |= depths[depth - 1] & app->cpus;
      depths.front() |= app->cpus;
    }
  }
  Room room = state_.open_room({});
  relieve(state_, *stacked, state_.machine.cpus(), {}, room);
  survey().widest_for_shares = room.widest();
  return *stacked;
}

std::vector<Application*> Preemption::victims(const Application& app) const {
  std::vector<Application*> victims;
  if (app.posting.reservation || app.request().exclusive) return victims;
  const int rank = PostedList::rank_of(app);
  const auto outranked = [&](const Application* other) {
    return can_be_preempted(*other) && (PostedList::rank_of(*other) < rank || other->trespassing);
  };
  if (rank > survey().lowest_rank || survey().any_trespasser) {
    std::ranges::copy_if(state_.launched, back_inserter(victims), outranked);
  }
  if (app.user->launched == 0 && !app.posting.batch) {
    std::ranges::copy_if(stacked(), back_inserter(victims), [&](const Application* other) {
      return PostedList::rank_of(*other) == rank && !outranked(other);
    });
  }
  return victims;
}

bool Preemption::widen(const Application& app, std::span<const Claim> respected, Room& room) const {
  const std::vector<Application*> all = victims(app);
  relieve(state_, all, state_.permitted(app.posting), respected, room);
  return !all.empty();
}

void clear_seat(State& state, const CpuSet& cpus, const std::vector<Application*>& victims) {
  const Partition& partition = state.site.partition_of(*cpus.begin());
  if (!state.parties.full(partition)) return;
  std::optional<std::pair<unsigned, std::vector<Application*>>> cheapest;
  for (const unsigned party : state.parties.in(partition)) {
    std::vector<Application*> in_the_way;
    CpuSet cleared;
    for (Application* victim : victims) {
      if (victim->home != party || !victim->cpus.intersects(cpus)) continue;
      in_the_way.push_back(victim);
      cleared |= victim->cpus;
    }
    if (cpus.intersects(state.parties.taken()[party] - cleared)) continue;
    // Among equals the later party, whose gangs are the newer.
    if (!cheapest || cleared.size() <= cheapest->first)
      cheapest = {cleared.size(), std::move(in_the_way)};
  }
  if (!cheapest) return;
  for (Application* victim : cheapest->second) {
    victim->preempted = true;
    state.rebook(*victim);
  }
}

void preempt(State& state, const Application& app, std::vector<Application*> victims) {
  // First those that are not running anyway, then the least important, then the newest.
  std::ranges::sort(victims, {}, [](const Application* victim) {
    return std::tuple(victim->runnable(), victim->request().priority, ~number(victim->apid()));
  });
  const auto overfull = [&](Cpu cpu) { return state.cpus.vacant_slots(cpu) < 0; };
  for (Application* victim : victims) {
    if (victim->preempted || !victim->entry.slots.intersects(app.cpus)) continue;
    const CpuSet shared = victim->entry.slots & app.cpus;
    if (std::none_of(shared.begin(), shared.end(), overfull)) continue;
    victim->preempted = true;
    state.rebook(*victim);
  }
}

void resume_preempted(State& state) {
  std::vector<Application*> waiting;
  std::ranges::copy_if(state.launched, back_inserter(waiting), &Application::preempted);
  std::ranges::stable_sort(waiting, std::greater<>(),
                           [](const Application* app) { return PostedList::rank_of(*app); });
  const auto vacant = [&](Cpu cpu) { return state.cpus.vacant_slots(cpu) > 0; };
  for (Application* app : waiting) {
    if (!std::all_of(app->entry.slots.begin(), app->entry.slots.end(), vacant)) continue;
    app->preempted = false;
    state.rebook(*app);
  }
}

void reinstate(State& state, Application& app) {
  app.preempted = false;
  state.rebook(app);
  preempt(state, app, Preemption(state).victims(app));
}

void cast_shadows(State& state) {
  std::vector<const Application*> primes;
  CpuSet prime_cpus;
  for (const Application* app : state.launched) {
    if (!app->prime || app->suspended) continue;
    primes.push_back(app);
    prime_cpus |= app->cpus;
  }
  if (!prime_cpus.includes(state.prime_cpus)) state.note_room();
  state.prime_cpus = std::move(prime_cpus);

  for (Application* app : state.launched) {
    std::optional<Apid> beneath;
    for (const Application* prime : primes) {
      if (app->prime && prime->apid() >= app->apid()) break;  // Of two prime ones, the older runs.
      if (prime->cpus.intersects(app->cpus)) beneath = prime->apid();
    }
    const bool trespassing = !app->prime && trespasses(state, *app);
    if (beneath == app->beneath && trespassing == app->trespassing) continue;
    app->beneath = beneath;
    app->trespassing = trespassing;
    state.rebook(*app);
  }
}

}  // namespace psched::gang
