// The one PE of a slot. It leases short tasks from the daemon and starts them in turn, as xargs
// would.
#pragma once

#include "psched/launch/aprun/stored_spec.h"
#include "psched/launch/shepherd/plan.h"
#include "psched/protocol/runner.h"

namespace psched::launch {

// Returns when it gets no more tasks, is told to end, or meets any trouble. Its notes then say what
// it has done.
void work_in_slot(const Plan& plan, const protocol::ProcessLimits& limits, const StoredSpec& stored,
                  protocol::RunnerOrder order);

}  // namespace psched::launch
