// The audit trail: who did what to applications, nodes and the daemon, and why.
#pragma once

#include <string>
#include <vector>

#include "psched/protocol/records.h"

namespace psched::commands {

using AuditEntries = std::vector<protocol::AuditEntry>;

std::string audit_table(const AuditEntries& entries);
std::string audit_csv(const AuditEntries& entries);
std::string audit_json(const AuditEntries& entries);
// Only the array, for the history's JSON.
std::string audit_json_array(const AuditEntries& entries);

}  // namespace psched::commands
