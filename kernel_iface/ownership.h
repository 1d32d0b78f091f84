// Whether another user could have written a file, or put it where it is.
#pragma once

#include <optional>
#include <string>

namespace psched::kernel {

// Why this very entry cannot be trusted, as "it belongs to user 1000". None if it is missing, or if
// only root and we can write to it. A link is judged by who made it.
std::optional<std::string> foreign_writer(const std::string& path);

// The same for all that an absolute path leads through, which others must be unable to replace, and
// for what it leads to. The reason names the entry.
std::optional<std::string> foreign_writer_along(const std::string& path);

}  // namespace psched::kernel
