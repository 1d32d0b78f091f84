// psched's version, which only version.cpp is rebuilt for.
#pragma once

#include <string_view>

namespace psched {

// The release, as in "0.1.0".
std::string_view version();

}  // namespace psched
