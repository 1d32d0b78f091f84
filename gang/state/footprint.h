// What is known of a launched application's size; memory/sizing.h keeps it. Times are in slices,
// so that an application does not seem to have settled while it is only frozen.
#pragma once

#include "gang/api/charge.h"

namespace psched::gang {

struct Footprint {
  // What is kept for it whether or not it has touched that, and for how long it may go unused.
  Charge kept;
  Duration kept_until{};

  Bytes size = 0;
  Bytes peak = 0;
  // Its latest step of growth: the size, when it came, and how long after the step before.
  Bytes grew_to = 0;
  Duration grew_at{};
  Duration grew_after{};
  Time grew_on_clock;
  // What it may keep while memory is short, and still run.
  Bytes tolerated = 0;
  bool was_short = false;  // At its last measurement.

  bool growing = false;     // It is past what is kept for it, and has yet to settle.
  bool has_waited = false;  // It has been stopped since it began to grow.
  bool was_expected_to_grow = false;
  bool adopted = false;  // Its first measurement is not growth.
};

}  // namespace psched::gang
