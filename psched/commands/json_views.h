// Everything that the commands print as JSON: one line each, with its newline. Scripts depend on
// the keys, so one that has been released is never renamed. docs/commands.md lists them.
#pragma once

#include <string>
#include <vector>

#include "gang/api/snapshot.h"
#include "psched/protocol/messages.h"

namespace psched::commands {

constexpr int kJsonSchema = 1;

std::string status_json(const gang::Snapshot& snapshot, bool stale);
// One element of the history's list, so it has no newline.
std::string account_json(const protocol::Account& account);
// In the Trace Event Format, which Perfetto opens: a track for each CPU and each application.
// The CPUs' tracks are left out if they would take more than 64 MB.
std::string trace_json(const protocol::Trace& trace, const std::vector<gang::NodeStatus>& nodes);

}  // namespace psched::commands
