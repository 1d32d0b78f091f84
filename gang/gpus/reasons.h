// Why an application waits for GPUs.
#pragma once

#include <optional>

#include "gang/state/state.h"

namespace psched::gang {

// None if the GPUs are not the cause.
std::optional<Wait> wait_for_gpus(const State& state, const Application& app, Earmarks ahead);

}  // namespace psched::gang
