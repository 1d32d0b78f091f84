#pragma once

#include <ctime>

#include "config/units.h"

namespace psched::kernel {

inline Time now() {
  return std::chrono::time_point_cast<Duration>(std::chrono::steady_clock::now());
}

inline WallTime wall_now() {
  return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
}

inline Duration thread_cpu_time() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + Duration(used.tv_nsec / 1000);
}

// The time between the scheduler's ticks.
inline Duration tick_length() {
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  return Duration(tick.tv_nsec / 1000);
}

}  // namespace psched::kernel
