#pragma once

#include "config/units.h"

namespace psched::kernel {

inline Time now() {
  return std::chrono::time_point_cast<Duration>(std::chrono::steady_clock::now());
}

inline WallTime wall_now() {
  return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
}

}  // namespace psched::kernel
