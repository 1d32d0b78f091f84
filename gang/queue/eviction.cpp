#include "gang/queue/eviction.h"

#include <algorithm>
#include <span>
#include <tuple>

#include "gang/queue/admission.h"
#include "gang/queue/order.h"
#include "gang/state/room.h"

namespace psched::gang {
namespace {

using Victims = std::vector<const Application*>;

bool lacks_memory(const State& state, const Application& app) {
  const Room room{.cpus = permitted_cpus(state, app.posting), .memory = state.memory().room()};
  return !state.placer().place(*app.shape, room);
}

bool fits_without(const State& state, const Application& app,
                  std::span<const Application* const> victims) {
  Room room{.cpus = room_for(state, app.posting, {}).cpus};
  MemoryUse returned;
  for (const Application* victim : victims) {
    add_to(returned, victim->charge);
    room.cpus |= victim->cpus;
  }
  room.cpus &= permitted_cpus(state, app.posting);
  room.memory = state.memory().room(returned);
  return state.placer().place(*app.shape, room).has_value();
}

Victims fewest_that_make_room(const State& state, const Application& app, Victims victims) {
  if (!fits_without(state, app, victims)) return {};
  // First those that are not running anyway, then the least important, then the largest.
  std::ranges::sort(victims, {}, [](const Application* victim) {
    return std::tuple(victim->runnable(), victim->rank(), ~total_of(victim->charge));
  });
  std::size_t count = 1;
  while (!fits_without(state, app, std::span(victims).first(count)))
    count = std::min(2 * count, victims.size());
  victims.resize(count);
  // Some were not needed, or are on nodes that it cannot use.
  for (std::size_t at = count; at-- > 0;) {
    Victims others = victims;
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(at));
    if (fits_without(state, app, others)) victims = std::move(others);
  }
  return victims;
}

}  // namespace

std::vector<Apid> choose_evictions(const State& state, const std::function<bool(Apid)>& can_go) {
  std::vector<Apid> chosen;
  for (const Application* app : state.launched()) {
    if (app->stopped_for_memory && can_go(app->apid())) chosen.push_back(app->apid());
  }
  QueueWalk walk(state);
  const auto next = [&] { return walk.next([](const auto& entry) { return entry.eligible; }); };
  const Application* first = next();
  while (first != nullptr && (first->posting.reservation || obstacle_to(state, *first, {})))
    first = next();
  if (!chosen.empty() || first == nullptr || !lacks_memory(state, *first)) return chosen;

  Victims lower;
  std::ranges::copy_if(state.launched(), back_inserter(lower), [&](const Application* app) {
    return app->rank() < first->rank() && !app->posting.reservation && can_go(app->apid());
  });
  for (const Application* victim : fewest_that_make_room(state, *first, std::move(lower)))
    chosen.push_back(victim->apid());
  return chosen;
}

}  // namespace psched::gang
