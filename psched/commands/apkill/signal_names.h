// Signals, as kill spells them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace psched::commands {

// "9", "KILL", "sigkill" or "RTMIN+1". Zero is kill's test for existence.
std::optional<int> signal_named(std::string_view text);
// "HUP INT QUIT ..."
std::string signal_names();

}  // namespace psched::commands
