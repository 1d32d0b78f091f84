// The snapshot in Prometheus's text format.
#pragma once

#include <string>

#include "gang/api/snapshot.h"

namespace psched::commands {

std::string metrics_text(const gang::Snapshot& snapshot);
// Only `psched_up 0`, so that no graph shows old figures as new.
std::string metrics_without_daemon();

}  // namespace psched::commands
