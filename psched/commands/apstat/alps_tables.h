// apstat's displays. Scripts split these lines at blanks, so the columns and their order are those
// of ALPS, and no cell but the last is empty or has a blank in it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gang/api/snapshot.h"
#include "psched/commands/common/arguments.h"

namespace psched::commands {

// What ALPS calls a node of ordinary x86 processors.
inline constexpr std::string_view kArchitecture = "XT3";

std::string placed_table(const gang::Snapshot& snapshot, Time now);      // -a
std::string pending_table(const gang::Snapshot& snapshot, Time now);     // -p
std::string node_table(const gang::Snapshot& snapshot);                  // -n
std::string node_summary(const gang::Snapshot& snapshot);                // Its last line.
std::string reservation_table(const gang::Snapshot& snapshot);           // -r
std::string scheduler_status(const gang::Snapshot& snapshot, Time now);  // -s

// What -v adds to -a, -p and -r. Each is empty if it has nothing to tell.
std::string placed_detail(const gang::Snapshot& snapshot);
std::string pending_detail(const gang::Snapshot& snapshot);
std::string reservation_detail(const gang::Snapshot& snapshot);

// Keeps the applications with these apids, and the reservations that have one or that they claim
// from. Returns the apids that name nothing.
std::vector<Apid> narrow_to(gang::Snapshot& snapshot, const std::vector<Apid>& apids);
// Keeps what is these users'.
void narrow_to_users(gang::Snapshot& snapshot, const UserList& users);

}  // namespace psched::commands
