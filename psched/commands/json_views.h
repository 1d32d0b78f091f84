// Everything that the commands print as JSON: one line each, with its newline. Scripts depend on
// the keys, so one that has been released is never renamed. docs/commands.md lists them.
#pragma once

#include <string>
#include <vector>

#include "gang/snapshot.h"
#include "psched/protocol/messages.h"

namespace psched::commands {

std::string status_json(const gang::Snapshot& snapshot, bool stale);
std::string history_json(const std::vector<protocol::Account>& accounts);
// In the Trace Event Format, which Perfetto opens: a track for each CPU and each application.
std::string trace_json(const protocol::Trace& trace, const std::vector<gang::NodeStatus>& nodes);

}  // namespace psched::commands
