// Signals, as kill spells them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace psched {

// "KILL". None for a real-time signal, or for a number that is no signal.
std::optional<std::string_view> signal_abbreviation(int signal);
// "SIGKILL", or "signal 40".
std::string signal_name(int signal);
// "9", "KILL", "sigkill" or "RTMIN+1". Zero is kill's test for existence.
std::optional<int> signal_named(std::string_view text);
// "HUP INT QUIT ..."
std::string signal_names();

}  // namespace psched
