#pragma once

#include <string>

namespace psched::kernel {

// Undoes the resource limits, umask, priorities and memory policy that this process has inherited.
// Returns the names of those that would harm a daemon and that it may not undo, or nothing.
std::string restore_defaults();

}  // namespace psched::kernel
