// What is left of the machine, small enough to publish on its own and to ask in microseconds.
#pragma once

#include <cstdint>

#include "config/fields.h"
#include "gang/request.h"

namespace psched::gang {

struct Capacity {
  unsigned ssps_per_msp = 4;
  // CPUs that take batch work, times their oversubscription factor.
  unsigned virtual_cpus = 0;
  // Those of them that applications outside any batch job hold.
  unsigned interactive_cpus = 0;
  // Applications that wait on the posted list for room.
  unsigned backlog = 0;

  PSCHED_FIELDS(ssps_per_msp, virtual_cpus, interactive_cpus, backlog)
};

// What a batch job's aprun would meet with this request. It names no places.
Verdict fit(const Capacity& capacity, const Request& request);

}  // namespace psched::gang
