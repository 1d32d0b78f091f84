// Where the ticks of a picture's axis go.
#pragma once

#include <string>
#include <vector>

#include "config/units.h"

namespace psched::commands {

// 1, 2 or 5 times a power of ten, for about eight ticks.
double tick_step(double range);

struct Tick {
  Duration offset{};  // From the start of the axis.
  std::string label;
};
// At round local times, as "14:30", "14:30:05" or "14:30:05.2".
std::vector<Tick> clock_ticks(WallTime start, Duration length);

}  // namespace psched::commands
