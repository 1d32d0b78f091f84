// The variables that tell a PE of its GPUs. These change the environment of the calling process.
#pragma once

#include "psched/launch/shepherd/plan.h"
#include "psched/protocol/messages.h"

namespace psched::launch {

// In the shepherd.
void show_gpus(const Plan& plan, const protocol::Start& start);
// In a newly forked PE, if the PEs divide the GPUs.
void show_own_gpus(const Plan& plan, const protocol::Start& start, unsigned pe);

}  // namespace psched::launch
