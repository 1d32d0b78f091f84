#include "gang/queue/time_limits.h"

#include <algorithm>

#include "config/spelling.h"
#include "gang/api/deadline.h"

namespace psched::gang {

void enforce_time_limits(State& state) {
  if (!state.next_time_limit() || state.now() < state.next_time_limit()) return;
  // Keeps a gang with a moment left, which is waiting for its slice, from causing a busy loop.
  constexpr Duration kSoonest = std::chrono::milliseconds(10);
  std::optional<Time> next;
  for (const Application* app : state.launched()) {
    const std::optional<Duration> left = app->time_left();
    if (!left || app->terminated) continue;
    if (*left == Duration::zero()) {
      const Duration limit = app->request().time.value_or(Duration{});
      const std::string& source = app->posting.time_source;
      state.terminate(*app, fmt::format("it has used its --time of {}{}", format_duration(limit),
                                        source.empty() ? "" : ", which is " + source));
    } else if (app->runnable()) {
      bring_forward(next, state.now() + std::max(*left, kSoonest));
    }
  }
  state.set_next_time_limit(next);
}

}  // namespace psched::gang
