// Writes that are to outlast a crash. Both throw, and may wait for the disk.
#pragma once

#include <string>
#include <string_view>

namespace psched::daemon {

void write_to(const std::string& path, int flags, std::string_view text, bool sync);
void sync_folder(const std::string& path);

}  // namespace psched::daemon
