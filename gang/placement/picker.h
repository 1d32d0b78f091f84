// The second half of placement: turns an allotment's counts into CPUs, and deals them to PEs.
#pragma once

#include "gang/placement/cpu_load.h"
#include "gang/placement/shape.h"

namespace psched::gang {

// `cpus` is the set that the allotment was counted from.
Places pick_places(const Machine& machine, const CpuLoad& load, const Shape& shape,
                   const Shape::Option& option, CpuSet cpus, const Allotment& allotment);

Place place_on(const Machine& machine, std::vector<Cpu> cpus);

}  // namespace psched::gang
