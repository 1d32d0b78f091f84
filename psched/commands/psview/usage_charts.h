// The charts of the usage page, as SVG with a legend in HTML. The page's style sheet colours them.
#pragma once

#include <string>

#include "psched/commands/psview/usage.h"

namespace psched::commands {

// A bar for each of the heaviest users, or groups: used and outside, with reserved beneath.
std::string usage_bars(const UsageData& data, const Breakdown& by);
// A column for each period, with the heaviest users stacked in it.
std::string usage_columns(const UsageData& data);

}  // namespace psched::commands
