#include "gang/policy/memory_pressure.h"

#include <algorithm>
#include <utility>

#include "config/spelling.h"

namespace psched::gang {
namespace {

Bytes overdraft(const Application* app) {
  if (claims_memory(app->request()) || !app->measured) return 0;
  return less(total_of(*app->measured), total_of(app->claim));
}

bool at_work(const Application* app) { return app->runnable() && !app->asleep; }

void set_yielding(State& state, Application& app, bool yielding) {
  app.yielding = yielding;
  state.rebook(app);
}

void tell_of_memory(State& state, Application& app) {
  if (std::exchange(app.told_of_memory, true)) return;
  state.actions.emplace_back(Tell{
      app.apid(),
      fmt::format("memory is short, and this application is furthest past its charge (it uses {}, "
                  "and was charged {}), so it yields to others that can run; claim what it needs "
                  "with -m",
                  describe_size(total_of(app.charge)), describe_size(total_of(app.claim)))});
}

void stop_the_greediest(State& state) {
  Application* greediest = nullptr;
  for (Application* app : state.launched) {
    if (!app->runnable() || app->prime || overdraft(app) == 0) continue;
    if (greediest == nullptr || overdraft(app) > overdraft(greediest)) greediest = app;
  }
  if (greediest == nullptr) return;
  tell_of_memory(state, *greediest);
  const auto other_at_work = [&](const Application* app) {
    return app != greediest && at_work(app);
  };
  if (std::ranges::none_of(state.launched, other_at_work)) return;
  set_yielding(state, *greediest, true);
  state.shortfall_answered = state.memory.shortfall();
}

}  // namespace

void answer_memory_pressure(State& state) {
  // Another yields each time that the shortfall has grown by this part of the machine.
  constexpr Bytes kStepDivisor = 100;

  const Bytes shortfall = state.memory.shortfall();
  std::vector<Application*> yielding;
  for (Application* app : state.launched) {
    if (app->yielding) yielding.push_back(app);
    if (shortfall == 0) app->told_of_memory = false;
  }
  if (shortfall == 0) {
    for (Application* app : yielding) set_yielding(state, *app, false);
  } else if (!yielding.empty() && std::ranges::none_of(state.launched, at_work)) {
    set_yielding(state, *std::ranges::min(yielding, {}, overdraft), false);
  } else if (yielding.empty() || shortfall > state.shortfall_answered +
                                                 state.site.outline().memory.total / kStepDivisor) {
    stop_the_greediest(state);
  }
}

}  // namespace psched::gang
