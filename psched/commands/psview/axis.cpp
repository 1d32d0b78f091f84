#include "psched/commands/psview/axis.h"

#include <cmath>

#include "psched/commands/common/times.h"

namespace psched::commands {
namespace {

using namespace std::chrono_literals;

Duration clock_step(Duration length) {
  constexpr int kMostSteps = 8;
  for (const Duration step : std::initializer_list<Duration>{
           1ms, 2ms, 5ms,  10ms, 20ms, 50ms,  100ms, 200ms, 500ms, 1s, 2s, 5s, 10s,
           15s, 30s, 1min, 2min, 5min, 10min, 15min, 30min, 1h,    2h, 3h, 6h, 12h}) {
    if (length <= kMostSteps * step) return step;
  }
  return std::chrono::ceil<std::chrono::days>(length / kMostSteps);
}

std::string clock_label(WallTime when, Duration step) {
  if (step >= 1s) return local_time(when, step >= 1min ? "%R" : "%T");
  const std::string millis = fmt::format("{:03}", when.time_since_epoch() % 1s / 1ms);
  return local_time(when, "%T.") + millis.substr(0, step >= 100ms ? 1 : 3);
}

}  // namespace

double tick_step(double range) {
  const double power = std::pow(10, std::floor(std::log10(range / 8)));
  for (const double step : {power, 2 * power, 5 * power}) {
    if (range / step <= 10) return step;
  }
  return 10 * power;
}

std::vector<Tick> clock_ticks(WallTime start, Duration length) {
  const Duration step = clock_step(length);
  const Duration past_round = (start - period_start(start, Period::day)) % step;
  std::vector<Tick> ticks;
  for (Duration offset = (step - past_round) % step; offset <= length; offset += step) {
    ticks.push_back({offset, clock_label(start + offset, step)});
  }
  return ticks;
}

}  // namespace psched::commands
