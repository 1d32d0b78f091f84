// Fair shares of time. Each user's claim on a rotation is divided among the parties that their
// gangs are at home in, and each step of priority doubles a gang's part.
#pragma once

#include <vector>

#include "gang/state/parties.h"

namespace psched::gang {

// Each party's slice; the longest is `slice`.
std::vector<Duration> share_time(const Lineup& lineup, Duration slice);

}  // namespace psched::gang
