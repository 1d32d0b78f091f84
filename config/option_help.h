#pragma once

#include <string>
#include <string_view>

namespace psched {

// One option's lines of a --help. `names` are separated by blanks, and `value` may be empty.
std::string option_help(std::string_view names, std::string_view value, std::string_view meaning);

}  // namespace psched
