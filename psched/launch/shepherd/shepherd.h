// The shepherd: aprun's one child inside the apteam. It forks the PEs, serves their MPI library,
// forwards signals, and sees to it that nothing of the application outlives it. It leads the PEs'
// process group, is frozen with them, and never speaks to the daemon.
#pragma once

#include "kernel_iface/descriptor.h"
#include "psched/launch/shepherd/line_merger.h"
#include "psched/launch/shepherd/plan.h"

namespace psched::launch {

// In the newly forked child. From `orders` come the daemon's Posted, Start, Adapt and Forward,
// as lines; their end means that aprun is dead. Reports go into `reports`. Exits with 0, or with 1
// after it has said what went wrong.
[[noreturn]] void become_shepherd(const Plan& plan, kernel::Descriptor orders,
                                  kernel::Descriptor reports, const LineMerger* merger);

}  // namespace psched::launch
