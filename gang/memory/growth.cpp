#include "gang/memory/growth.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "gang/memory/parking.h"
#include "gang/memory/sizing.h"
#include "gang/queue/order.h"

namespace psched::gang {
namespace {

// Who is to be stopped, and for which pool.
using Stops = std::map<const Application*, const Pool*>;

std::vector<const Application*> growers_in_order(const State& state) {
  std::vector<const Application*> growers;
  std::ranges::copy_if(state.applications().growing_or_parked(), back_inserter(growers),
                       &Application::is_racing);
  std::ranges::stable_sort(growers, std::greater(), [](const Application* app) {
    return std::tuple(app->rank(), app->footprint.size);
  });
  return growers;
}

// The leader may come to seven eighths of what the growers can have between them. One that is
// still tiny against that is not taken to grow more than 32-fold.
Bytes kept_for(const Application* leader, Bytes room) {
  const Bytes most = room / 8 * 7;
  if (leader == nullptr) return most;
  const Bytes size = leader->footprint.size;
  const std::optional<LearnedSize> ahead = size_ahead_of(*leader);
  const Bytes reach =
      std::max(std::min(most, 32 * size), ahead && ahead->is_alike ? ahead->peak : 0);
  return std::max(less(reach, size), size / 4);
}

// One that waits for a size which it knows leads only if nobody else is going to free any memory.
Race race_in(const State& state, const MemoryPool& pool, Applications growers, const Stops& stops) {
  Race race{.pool = pool};
  for (const Application* app : growers) {
    if (!pool.contains(*app)) continue;
    if (stops.contains(app)) {
      race.held_for_other_pools += total_of(app->charge);
    } else {
      race.followers.push_back(app);
      race.held_by_followers += total_of(app->charge);
    }
  }
  const auto leader = std::ranges::find_if(race.followers, [&](const Application* app) {
    const std::optional<LearnedSize> ahead = size_ahead_of(*app);
    return !(ahead && ahead->is_alike && race.bystanders(state).will_free_some);
  });
  if (leader == race.followers.end()) return race;
  race.leader = *leader;
  race.followers.erase(leader);
  race.held_by_followers -= total_of(race.leader->charge);
  return race;
}

bool are_alike(const Application& one, const Application& other) {
  return one.command_sizes && one.command_sizes == other.command_sizes;
}

// Each would grow unhindered until it was next measured, and many together could take what the
// leader needs.
void enlist_siblings(State& state, Applications growers) {
  const Bytes step = MemoryPool(state, nullptr).step();
  std::map<const SizeHistory*, Duration> commands;
  for (const Application* app : growers) {
    if (app->command_sizes && (app->stopped_for_memory || app->footprint.size > step))
      commands.emplace(app->command_sizes.get(), app->in_slices);
  }
  if (commands.empty()) return;
  const Applications launched = state.launched();
  for (const Application* app : std::vector(launched.begin(), launched.end())) {
    if (const auto sibling = commands.find(app->command_sizes.get()); sibling != commands.end())
      expect_growth(state, *app, sibling->second);
  }
}

// To be let go it takes a little more than to keep going, or they would be stopped again at once.
void stop_followers(const Race& race, Stops& stops) {
  const MemoryPool& pool = race.pool;
  const Bytes leaders = race.leader != nullptr ? total_of(race.leader->charge) : 0;
  Bytes kept = kept_for(race.leader, pool.free() + race.held_by_followers + leaders);
  for (const Application* app : race.followers) {
    if (race.leader != nullptr && are_alike(*app, *race.leader))
      kept += less(leaders, total_of(app->charge));
  }
  for (const Application* app : race.followers) {
    if (pool.free() <= kept + (app->stopped_for_memory ? pool.step() : 0))
      stops.emplace(app, pool.pool());
  }
}

bool leader_must_stop(const State& state, const Race& race) {
  const MemoryPool& pool = race.pool;
  const Application& leader = *race.leader;
  if (pool.free() >= pool.step()) return false;
  if (!leader.stopped_for_memory && leader.footprint.size <= leader.footprint.tolerated)
    return false;
  const Bystanders& bystanders = race.bystanders(state);
  const bool is_alone =
      !race.has_followers_in_the_way() && !bystanders.will_free_some && !bystanders.is_leaving;
  if (!is_alone) return pool.shortfall() > 0 || leader.stopped_for_memory;
  // It may then swap, as it would without psched.
  const bool may_swap = pool.pool() == nullptr && leader.may_swap;
  return pool.shortfall() > (may_swap ? swap_room(state) : 0);
}

bool is_small(const MemoryPool& pool, const Application& app, Bytes needed) {
  return needed <= std::max(pool.step(), app.request().declares_memory() ? 0 : app.shape->memory);
}

// Returns the races whose leaders are stopped.
std::vector<Race> hold_the_lines(State& state) {
  const std::vector<const Application*> growers = growers_in_order(state);
  Stops stops;
  std::vector<Race> stuck;
  for (const MemoryPool& pool :
       growers.empty() ? std::vector<MemoryPool>() : MemoryPool::all(state)) {
    const Race race = race_in(state, pool, growers, stops);
    stop_followers(race, stops);
    if (race.leader == nullptr || !leader_must_stop(state, race)) continue;
    stops.emplace(race.leader, pool.pool());
    stuck.push_back(race);
  }

  const Applications all = state.applications().growing_or_parked();
  for (const Application* app : std::vector(all.begin(), all.end())) {
    if (app->parked != Parked::no || app->terminated) continue;
    const auto stop = stops.find(app);
    const bool is_news = !app->footprint.has_waited;
    stop == stops.end() ? state.resume_from_memory_stop(*app)
                        : state.stop_for_memory(*app, stop->second);
    if (is_news && app->stopped_for_memory) tell_of_memory(state, *app);
  }
  return stuck;
}

}  // namespace

void Growth::review(State& state) {
  const std::vector<const Application*> growers = growers_in_order(state);
  if (!growers.empty()) enlist_siblings(state, growers);
  for (const Application* app : growers) grant_size_ahead(state, *app);
  while (deadlocks_.break_one(state, hold_the_lines(state))) continue;
}

const Application* has_first_call(const State& state, const Application& app, Bytes needed) {
  const std::optional<LearnedSize> learned = app.is_bounded() ? std::nullopt : learned_size(app);
  for (const Application* other : state.applications().growing_or_parked()) {
    const MemoryPool pool(state, other->short_pool);
    if (!pool.contains(app)) continue;
    if (other->footprint.growing) {
      if (!other->footprint.has_waited) continue;
      // It would only be stopped beside that one.
      const bool is_sibling =
          !app.is_bounded() && app.program_sizes && app.program_sizes == other->program_sizes;
      if (is_sibling || (learned && learned->growing)) return other;
    }
    // A parent may be waiting for it, and a parked one for that parent.
    if (app.posting.nested() || is_small(pool, app, needed)) continue;
    const Bytes to_return = other->parked == Parked::in_swap ? other->charge_when_parked : 0;
    if (position_of(state, *other) < position_of(state, app) &&
        pool.attainable(to_return) == to_return) {
      return other;
    }
  }
  return nullptr;
}

Bytes unwatched_growth(const State& state) {
  Bytes least = UINT64_MAX;
  for (const MemoryPool& pool : MemoryPool::all(state))
    least = std::min(least, std::clamp(pool.free() / 4, pool.step() / 4, 2 * pool.step()));
  return least;
}

}  // namespace psched::gang
