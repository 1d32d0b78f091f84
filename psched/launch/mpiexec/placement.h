// The values of --bind-to and --map-by, in both MPIs' forms. All throw Error.
#pragma once

#include <string_view>

#include "psched/launch/mpiexec/job.h"

namespace psched::mpiexec {

// As in "core", "core:overload-allowed", and Hydra's "core:2" and "user:0+1,2+3".
void bind_to(const Use& use, std::string_view policy);

// As in "core", "slot:PE=4" and "ppr:2:numa".
void map_by(const Use& use, std::string_view policy);

}  // namespace psched::mpiexec
