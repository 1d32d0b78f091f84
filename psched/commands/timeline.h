// Recent slices and moves as a picture: time across, CPUs down, a colour for each application.
#pragma once

#include <string>
#include <vector>

#include "gang/snapshot.h"
#include "psched/protocol/messages.h"

namespace psched::commands {

std::string timeline_svg(const protocol::Trace& trace, const std::vector<gang::NodeStatus>& nodes);

}  // namespace psched::commands
