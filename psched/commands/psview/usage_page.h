// The usage report as one HTML page, with no script and no link, so that it can be mailed.
#pragma once

#include <string>

#include "psched/commands/psview/usage.h"

namespace psched::commands {

// The data's rows are by user, and cut into periods of this length.
std::string usage_page(const UsageData& data, Period period);

}  // namespace psched::commands
