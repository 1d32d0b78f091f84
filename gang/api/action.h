// What the scheduler asks of whoever drives it.
#pragma once

#include <string>
#include <variant>

#include "gang/api/request.h"

namespace psched::gang {

// It has moved to the launched list, and is in the timetable from now on.
struct Launch {
  Apid apid{};
  Places places;
};
// Its owner should hear this.
struct Tell {
  Apid apid{};
  std::string text;
};
// It has to end, for this reason: past its --time, or it can never be placed any more.
struct Terminate {
  Apid apid{};
  std::string reason;
};
// A malleable application should take on this width. Until adapted() it keeps the old places too.
struct Adapt {
  Apid apid{};
  Places places;
};
using Action = std::variant<Launch, Tell, Terminate, Adapt>;

}  // namespace psched::gang
