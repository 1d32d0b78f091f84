#include "gang/memory/deadlock.h"

#include <algorithm>
#include <utility>

#include "config/spelling.h"
#include "gang/api/deadline.h"
#include "gang/memory/parking.h"
#include "gang/queue/order.h"

namespace psched::gang {
namespace {

// The memory of a process that is ending passes for an outsider's for a moment.
constexpr Duration kTimeToConfirm = std::chrono::seconds(1);

bool park_last(State& state, const MemoryPool& pool, std::vector<const Application*> candidates) {
  std::ranges::sort(candidates, std::greater(),
                    [&](const Application* app) { return position_of(state, *app); });
  const Bytes swap = swap_room(state);
  for (const Application* app : candidates) {
    const Parked how = way_to_park(state, *app, swap);
    if (how == Parked::no) continue;
    park(state, *app, how, pool.pool());
    return true;
  }
  return false;
}

// Those that were stopped before they had grown would free next to nothing.
std::vector<const Application*> followers_in_the_way(const Race& race) {
  if (!race.has_followers_in_the_way()) return {};
  std::vector<const Application*> large = race.followers;
  std::erase_if(
      large, [&](const Application* app) { return total_of(app->charge) < race.pool.step() / 4; });
  return large.empty() ? race.followers : large;
}

const Application& least_done(const Race& race) {
  if (!race.has_followers_in_the_way()) return *race.leader;
  return *std::ranges::min(followers_in_the_way(race), {}, [](const Application* app) {
    return std::pair(app->rank(), app->in_slices * app->cpus.size());
  });
}

// An idle application or an outside process may yet end. That is the more worth waiting for, the
// more they hold against what an ending would free, and the more work would be lost.
Duration patience(const State& state, const Race& race, const Application& victim) {
  using std::chrono::seconds;
  Bytes may_come_free = race.bystanders(state).held_by_idle;
  Bytes freed = race.held_by_followers;
  Duration at_stake = std::max<Duration>(victim.in_slices, seconds(30));
  if (&victim == race.leader) {
    if (race.pool.pool() == nullptr)
      may_come_free += state.memory().total(MemoryLedger::Holder::outside);
    freed = total_of(victim.charge);
    at_stake = std::max<Duration>(at_stake, seconds(180));
  }
  return span_of(to_seconds(at_stake) * static_cast<double>(may_come_free) /
                 static_cast<double>(std::max(freed, kMiB)));
}

std::string reason_for_ending(const Race& race, const Application& victim) {
  const Pool* pool = race.pool.pool();
  return fmt::format(
      "{} was short of memory, and it could not be parked in swap or a checkpoint; it had {}, and "
      "{}",
      pool == nullptr
          ? "the machine"
          : fmt::format("{}, with {},", pool->name, pool->limit_on(Resource::memory)->words),
      describe_size(victim.footprint.size),
      &victim == race.leader ? "no more was to be had"
                             : "had done least of those that blocked each other; run it again");
}

}  // namespace

const Bystanders& Race::bystanders(const State& state) const {
  if (known_bystanders) return *known_bystanders;
  Bystanders& found = known_bystanders.emplace(Bystanders{});
  Bytes at_work = held_for_other_pools;
  for (const Application* app : state.launched()) {
    if (!pool.contains(*app)) continue;
    const Bytes held = total_of(app->charge);
    if (app->terminated || app->parked == Parked::being_saved) {
      found.is_leaving = true;
    } else if (app->is_racing()) {
      continue;
    } else if (app->is_at_work()) {
      at_work += held;
    } else {
      found.held_by_idle += held;
      if (held >= pool.step()) found.idle.push_back(app);
    }
  }
  // A workflow's driver may keep busy while it only waits.
  found.will_free_some =
      at_work > std::max(pool.step(), std::min(held_by_followers, pool.limit() / 4) / 4);
  return found;
}

bool Deadlocks::break_one(State& state, std::span<const Race> stuck) {
  next_review_.reset();
  std::map<std::string, Time> before = std::exchange(since_, {});
  bool has_acted = false;
  for (const Race& race : stuck) {
    const Bystanders& bystanders = race.bystanders(state);
    if (bystanders.will_free_some) continue;
    const std::string name = race.pool.pool() != nullptr ? race.pool.pool()->name : "";
    const Time since = since_[name] = before.try_emplace(name, state.now()).first->second;
    if (!has_acted && !bystanders.is_leaving) has_acted = break_up(state, race, since);
  }
  return has_acted;
}

bool Deadlocks::break_up(State& state, const Race& race, Time since) {
  if (!has_come(state, since + kTimeToConfirm)) return false;
  if (park_last(state, race.pool, followers_in_the_way(race))) return true;
  const Application& victim = least_done(race);
  if (!has_come(state, since + patience(state, race, victim))) return false;
  if (!park_last(state, race.pool, race.bystanders(state).idle))
    state.terminate(victim, reason_for_ending(race, victim), /*short_of_memory=*/true);
  return true;
}

bool Deadlocks::has_come(const State& state, Time when) {
  if (when > state.now()) bring_forward(next_review_, when);
  return when <= state.now();
}

}  // namespace psched::gang
