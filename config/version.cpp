#include "config/version.h"

#include <fmt/format.h>

namespace psched {

std::string_view version() { return PSCHED_VERSION; }

std::string describe_other_release(std::string_view what) {
  return fmt::format(
      "this program is of psched {}, and {} is of another release; use the commands that match "
      "the daemon, or restart it: systemctl restart psched, or psmgr -c shutdown for a personal "
      "one",
      version(), what);
}

}  // namespace psched
