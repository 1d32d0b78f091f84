// The variables that a PE finds: the user's, ALPS's, and those that steer its MPI library. Both
// functions change the environment of the calling process, which the PE's program inherits.
#pragma once

#include "psched/launch/mpi/wiring.h"
#include "psched/launch/shepherd/plan.h"

namespace psched::launch {

// In the shepherd: what is the same for all PEs.
void prepare_environment(const Plan& plan, Apid apid);

// In a newly forked PE: the rest.
void set_pe_environment(unsigned pe, const Segment& segment, std::size_t threads,
                        const Wiring& wiring);

}  // namespace psched::launch
