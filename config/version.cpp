#include "config/version.h"

namespace psched {

std::string_view version() { return PSCHED_VERSION; }

}  // namespace psched
