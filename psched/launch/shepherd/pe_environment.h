// The variables that a PE finds: the user's, ALPS's or Slurm's, and those that steer its libraries.
// These functions change the environment of the calling process, which the PE's program inherits.
#pragma once

#include "psched/launch/mpi/wiring.h"
#include "psched/launch/shepherd/plan.h"
#include "psched/protocol/messages.h"

namespace psched::launch {

// In the shepherd: what is the same for all PEs.
void prepare_environment(const Plan& plan, Apid apid, const protocol::Start& start);

// In a newly forked PE: the rest.
void set_pe_environment(const Plan& plan, unsigned pe, const Segment& segment,
                        const Wiring& wiring);
// For one that may see more CPUs than it has.
void limit_threads(const Plan& plan, std::size_t threads);

// It is set, and neither by an aprun above us nor by PBS.
bool is_users_own(const char* name);

}  // namespace psched::launch
