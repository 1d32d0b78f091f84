// When an application is expected to start and to finish, if it and those ahead of it use all their
// --time and nothing else arrives.
#pragma once

#include <optional>

#include "config/fields.h"
#include "config/units.h"

namespace psched::gang {

struct Estimate {
  std::optional<Time> start;  // Only while it is posted or deferred.
  std::optional<Time> finish;

  PSCHED_FIELDS(start, finish)
};

}  // namespace psched::gang
