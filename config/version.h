// psched's version, which only version.cpp is rebuilt for.
#pragma once

#include <string>
#include <string_view>

namespace psched {

// The release, as in "0.2.0".
std::string_view version();

// For a command that has met a daemon, or a daemon's file, of another release.
std::string describe_other_release(std::string_view what);

}  // namespace psched
