// How aprun and Slurm's commands ask for GPUs.
#pragma once

#include <string>
#include <string_view>

#include "gang/api/gpus.h"

namespace psched::launch {

// "2", "a100:2", or "a100" for one.
gang::GpuRequest parse_gpus(std::string_view text);
// As parse_gpus() takes it.
std::string format_gpus(const gang::GpuRequest& request);

}  // namespace psched::launch
