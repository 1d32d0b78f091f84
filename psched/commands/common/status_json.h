// The snapshot as psview --json and apstat --json print it.
#pragma once

#include <string>

#include "gang/api/snapshot.h"

namespace psched::commands {

// One line, with its newline.
std::string status_json(const gang::Snapshot& snapshot, bool stale);

}  // namespace psched::commands
