// The length of a slice where the site has set none: as short as the cost of switching allows.
#pragma once

#include <optional>

#include "gang/state/party.h"

namespace psched::gang {

// The mean length of a turn. None until a switch of one of these gangs has been measured, or if one
// of them spans hosts, which must all cut slices of the same length.
std::optional<Duration> tuned_slice(const PartyList& parties);

}  // namespace psched::gang
