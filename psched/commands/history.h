// The records of finished applications, for people and for spreadsheets.
#pragma once

#include <string>
#include <vector>

#include "psched/protocol/records.h"

namespace psched::commands {

std::string history_table(const std::vector<protocol::Account>& accounts);
// RFC 4180. No cell can be taken for a formula.
std::string history_csv(const std::vector<protocol::Account>& accounts);

}  // namespace psched::commands
