// Writes an image of an application. It ends no process: that is for the daemon, once the
// image is whole and on record.
#pragma once

#include "psched/protocol/checkpoint.h"

namespace psched::criu {

// After a stop, it returns only when the application's aprun has gone.
void dump(const protocol::CheckpointOrder& order);

}  // namespace psched::criu
