// Which gangs run together, and for how long: as few parties as first fit finds, with the time
// divided among users by their shares, and weighted by priority.
#pragma once

#include <vector>

#include "gang/state/party.h"

namespace psched::gang {

inline constexpr Duration kShortestTurn = std::chrono::milliseconds(1);

// Makes each gang a resident of one party. The gangs come in the order of their present parties.
PartyList group(Applications gangs, const PartyRules& rules);
// Lets gangs run in the gaps of other parties. Each takes one spare turn before any takes a second.
void add_guests(PartyList& parties);
// By party: the length of its turn. The longest is `slice`.
std::vector<Duration> slices(const PartyList& parties, Duration slice);
// By gang: its claim against others that run on the same CPU at the same time. The largest is 1.
std::vector<double> weights(Applications gangs);

}  // namespace psched::gang
