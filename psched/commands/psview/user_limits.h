// The limits, weight and share that apply to one user, and where each comes from.
#pragma once

#include <string>

#include "psched/protocol/messages.h"

namespace psched::commands {

std::string user_limits_text(const protocol::UserLimits& limits);
std::string user_limits_json(const protocol::UserLimits& limits);

}  // namespace psched::commands
