// Lists of hosts, in both MPIs' forms. aprun launches on one host, so they can only be checked.
#pragma once

#include "psched/launch/mpiexec/job.h"

namespace psched::mpiexec {

// Both count the slots, and throw Error for any host but this one.
void check_host_list(const Use& use);
void check_host_file(const Use& use);

}  // namespace psched::mpiexec
