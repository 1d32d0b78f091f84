// Recent slices and moves in the Trace Event Format, which Perfetto opens.
#pragma once

#include <string>
#include <vector>

#include "gang/api/snapshot.h"
#include "psched/protocol/messages.h"

namespace psched::commands {

// A track for each CPU and each application. The CPUs' tracks are left out if they would take more
// than 64 MB.
std::string trace_json(const protocol::Trace& trace, const std::vector<gang::NodeStatus>& nodes);

}  // namespace psched::commands
