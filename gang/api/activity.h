// What the scheduler is told of how an application uses its CPUs, and of how they can be shared.
#pragma once

#include "config/fields.h"

namespace psched::gang {

// A coupled application gets on only while its processes run at the same moments, so it takes
// turns. An independent one can share CPUs with others at any moment. aprun's --gang chooses.
PSCHED_ENUM(Coupling, measured, coupled, independent);

struct Activity {
  bool coupled = false;
  // It takes turns, and leaves none of its CPUs unused.
  bool busy = false;
  // It has so many threads that freezing it, which wakes each one, takes milliseconds.
  bool slow_to_freeze = false;
  // How many of its threads are running or waiting for a CPU, on average.
  double load = 0;

  bool operator==(const Activity&) const = default;
};

// What the kernel can do for applications that run on one CPU at the same time.
enum class Sharing : unsigned char {
  none,      // Nothing is measured, so every application takes turns.
  equal,     // It divides the time as it sees fit.
  weighted,  // It follows weights, and can give an application only what others leave.
};

}  // namespace psched::gang
