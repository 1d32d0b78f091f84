#include "gang/queue/memory_pressure.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "config/spelling.h"
#include "gang/explain/reasons.h"

namespace psched::gang {
namespace {

Bytes excess_memory(const Application* app) {
  const bool claimed = app->request().declares_memory() && app->posting.memory_as_given.empty();
  if (claimed || !app->measured_memory) return 0;
  return less(total_of(*app->measured_memory), total_of(app->expected_memory));
}

std::string memory_warning(const Application& app) {
  return fmt::format(
      "memory is short, and this application is furthest past its charge (it uses {}, and was "
      "charged {}), so it yields to others that can run; claim what it needs with -m",
      describe_size(total_of(app.charge)), describe_size(total_of(app.expected_memory)));
}

// Only the earliest of those that are past their claims goes on, so that it finishes and makes
// room.
void hold_to_pools(State& state) {
  std::map<const Application*, const Pool*> to_stop;
  for (const auto& [name, pool] : state.pools().outgrown()) {
    bool is_first = true;
    for (const auto& [apid, app] : pool->launched) {
      const bool grows = app->counted[Resource::memory] > app->demand[Resource::memory];
      if (grows && !std::exchange(is_first, false)) to_stop.emplace(app, pool);
    }
  }
  const Applications displaced = state.applications().displaced_or_prime();
  for (const Application* app : std::vector(displaced.begin(), displaced.end())) {
    if (app->outgrown_pool != nullptr && to_stop.erase(app) == 0)
      state.set_outgrown_pool(*app, nullptr);
  }
  for (const auto& [app, pool] : to_stop) {
    state.set_outgrown_pool(*app, pool);
    state.tell(*app, fmt::format("application {} is stopped: {}", app->apid(), why_stopped(*app)));
  }
}

}  // namespace

void MemoryPressure::respond(State& state) {
  hold_to_pools(state);
  // Another is stopped each time that the shortfall has grown by this much.
  const Bytes step = state.site().summary().memory.total / 100;
  const Bytes shortfall = state.memory().shortfall();
  std::vector<const Application*> stopped;
  std::ranges::copy_if(state.applications().displaced_or_prime(), back_inserter(stopped),
                       &Application::stopped_for_memory);

  if (shortfall == 0) {
    warned_.clear();
    for (const Application* app : stopped) state.set_stopped_for_memory(*app, false);
  } else if (!stopped.empty() && std::ranges::none_of(state.launched(), &Application::competes)) {
    // Nobody else is running to free any.
    state.set_stopped_for_memory(*std::ranges::min(stopped, {}, excess_memory), false);
  } else if (stopped.empty() || shortfall > shortfall_at_last_stop_ + step) {
    stop_largest_excess(state);
  }
}

void MemoryPressure::stop_largest_excess(State& state) {
  const Application* largest = nullptr;
  for (const Application* app : state.launched()) {
    if (!app->runnable() || app->prime || excess_memory(app) == 0) continue;
    if (largest == nullptr || excess_memory(app) > excess_memory(largest)) largest = app;
  }
  if (largest == nullptr) return;
  if (warned_.insert(largest->apid()).second) state.tell(*largest, memory_warning(*largest));
  const auto other_at_work = [&](const Application* app) {
    return app != largest && app->competes();
  };
  if (std::ranges::none_of(state.launched(), other_at_work)) return;
  state.set_stopped_for_memory(*largest, true);
  shortfall_at_last_stop_ = state.memory().shortfall();
}

}  // namespace psched::gang
