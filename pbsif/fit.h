// The fit probe: whether psched could place a job now, from the published capacity alone.
#pragma once

#include <optional>

#include "gang/api/capacity.h"
#include "pbsif/resources.h"

namespace psched::pbsif {

// The widest application that the job is expected to start: aprun -B's if it has mppwidth, and
// otherwise all of its mppe and mppssp at once. None if it asks for no processors. Where no
// node is large enough for an MSP, a job can use its mppe only as SSPs, so it asks for those.
std::optional<gang::Request> request_of(const Resources& resources, const gang::Capacity& capacity);

gang::FitResult probe(const gang::Capacity& capacity, const Resources& resources);

// The virtual processors that batch jobs may share, in mppe or mppssp. What they hold already is
// counted in, since PBS subtracts its own jobs. It is zero if not even one of them could ever fit.
unsigned batch_share(const gang::Capacity& capacity, limits::Resource unit);

}  // namespace psched::pbsif
