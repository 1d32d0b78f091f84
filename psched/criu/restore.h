// Brings an image back to life in a new apteam. The processes get a pid namespace of their own, so
// their old pids are always free; its first process is a Keeper.
#pragma once

#include "psched/protocol/checkpoint.h"

namespace psched::criu {

// Unless the daemon consents to the result, nothing of it is left running.
void restore(const protocol::CheckpointOrder& order);

}  // namespace psched::criu
