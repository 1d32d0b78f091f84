#include "gang/queue/preemption.h"

#include <algorithm>
#include <climits>
#include <tuple>
#include <unordered_map>

#include "gang/state/room.h"

namespace psched::gang {

Preemption::Survey& Preemption::survey() const {
  if (survey_) return *survey_;
  Survey& survey = survey_.emplace(Survey{});
  // With a free slot everywhere, nobody has one that another needs.
  if ((state_.cpus().open() | state_.cpus().exclusive()) == state_.machine().cpus()) {
    survey.over_share.emplace();
    return survey;
  }
  for (const Application* app : state_.launched()) {
    if (!app->can_be_preempted()) continue;
    survey.lowest_rank = std::min(survey.lowest_rank, app->rank());
    survey.any_blocked_by_booking |= app->blocked_by_booking;
  }
  return survey;
}

const Victims& Preemption::over_share() const {
  if (const auto& known = survey().over_share) return *known;
  Victims found;
  // For each user: the CPUs where they have at least one gang, at least two, and so on.
  std::unordered_map<const Account*, std::vector<CpuSet>> occupied;
  for (const Application* app : state_.launched()) {
    const unsigned allowed =
        std::max(1U, state_.site().partition_of(*app->cpus.begin()).cpu_factor / 2);
    if (app->user->launched() <= allowed) continue;
    std::vector<CpuSet>& depths = occupied[app->user];
    if (depths.size() >= allowed && depths[allowed - 1].intersects(app->cpus) &&
        app->can_be_preempted()) {
      found.push_back(app);
    } else if (app->runnable()) {
      if (depths.size() < allowed) depths.emplace_back();
      for (std::size_t depth = depths.size() - 1; depth > 0; --depth)
        depths[depth] |= depths[depth - 1] & app->cpus;
      depths.front() |= app->cpus;
    }
  }
  return survey().over_share.emplace(std::move(found));
}

bool Preemption::is_open_to(int rank, const Account& owner) const {
  return rank > survey().lowest_rank || survey().any_blocked_by_booking ||
         (owner.launched() == 0 && !over_share().empty());
}

Victims Preemption::victims(const Application& app) const {
  Victims victims;
  if (app.posting.reservation || app.request().exclusive) return victims;
  const int rank = app.rank();
  const auto outranked = [&](const Application* other) {
    return other->can_be_preempted() && (other->rank() < rank || other->blocked_by_booking);
  };
  if (rank > survey().lowest_rank || survey().any_blocked_by_booking) {
    std::ranges::copy_if(state_.launched(), back_inserter(victims), outranked);
  }
  if (app.user->launched() == 0 && !app.posting.batch) {
    std::ranges::copy_if(over_share(), back_inserter(victims), [&](const Application* other) {
      return other->rank() == rank && !outranked(other);
    });
  }
  return victims;
}

bool Preemption::widen(const Application& app, Room& room) const {
  const Victims all = victims(app);
  std::vector<int> slots_given(state_.machine().cpu_limit());
  for (const Application* victim : all) {
    for (const Cpu cpu : victim->cpu_use.slots) ++slots_given[cpu];
  }
  room.cpus |=
      (permitted_cpus(state_, app.posting) - state_.cpus().exclusive()).where([&](Cpu cpu) {
        return slots_given[cpu] > 0 && state_.cpus().free_slots(cpu) + slots_given[cpu] > 0;
      });
  return !all.empty();
}

void preempt_for(State& state, const Application& app, Victims victims) {
  // First those that are not running anyway, then the least important, then the newest.
  std::ranges::sort(victims, {}, [](const Application* victim) {
    return std::tuple(victim->runnable(), victim->request().priority, ~number(victim->apid()));
  });
  const auto overfull = [&](Cpu cpu) { return state.cpus().vacant_slots(cpu) < 0; };
  for (const Application* victim : victims) {
    if (victim->preempted || !victim->cpu_use.slots.intersects(app.cpus)) continue;
    const CpuSet shared = victim->cpu_use.slots & app.cpus;
    if (std::any_of(shared.begin(), shared.end(), overfull)) state.set_preempted(*victim, true);
  }
}

void resume_preempted(State& state) {
  std::vector<const Application*> waiting;
  std::ranges::copy_if(state.applications().displaced_or_prime(), back_inserter(waiting),
                       &Application::preempted);
  std::ranges::stable_sort(waiting, std::greater<>(), &Application::rank);
  const auto vacant = [&](Cpu cpu) { return state.cpus().vacant_slots(cpu) > 0; };
  for (const Application* app : waiting) {
    const CpuSet& slots = app->cpu_use.slots;
    if (std::all_of(slots.begin(), slots.end(), vacant)) state.set_preempted(*app, false);
  }
}

void reinstate(State& state, const Application& app) {
  state.set_preempted(app, false);
  preempt_for(state, app, Preemption(state).victims(app));
}

}  // namespace psched::gang
