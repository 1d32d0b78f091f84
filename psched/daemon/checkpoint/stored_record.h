// An application's record on its way into the image store, and out of it at the daemon's start.
#pragma once

#include <optional>
#include <vector>

#include "psched/daemon/runtime/kernel.h"
#include "psched/daemon/storage/app_record.h"

namespace psched::daemon {

// What is to become of it if its processes are lost. `stop` is none while they go on.
AppRecord stored_record(AppRecord record, std::optional<RestartWhen> stop);

// Adds to the journal's records the applications of which only the store knows, as after a reboot.
void add_stored(std::vector<AppRecord>& journal, std::vector<AppRecord> stored, Kernel& kernel,
                const Loop& loop);

}  // namespace psched::daemon
