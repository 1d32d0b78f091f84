// Recent slices and moves as a picture: time across, CPUs down, a colour for each application.
#pragma once

#include <string>
#include <vector>

#include "gang/api/snapshot.h"
#include "psched/protocol/messages.h"

namespace psched::commands {

// Cuts off what lies more than `back` before its end: one slice may have lasted for days.
protocol::Trace last_of(protocol::Trace trace, Duration back);

std::string timeline_svg(const protocol::Trace& trace, const std::vector<gang::NodeStatus>& nodes);

}  // namespace psched::commands
