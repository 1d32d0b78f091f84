// Two jobs that each span many hosts, whose clocks disagree. Every host runs the daemon's own
// Rotation, and a job works only while all the hosts run it.
#pragma once

#include "config/settings.h"

namespace psched::sim {

struct Cluster {
  unsigned hosts = 0;
  // Each host's clock is off by up to this much, either way, evenly distributed.
  Duration clock_error{};
  Duration switch_cost{};
  Settings settings;
};

// The part of the time in which either job works.
double spanning_efficiency(const Cluster& cluster);

}  // namespace psched::sim
