// Reads an mpiexec line by the table of options.
#pragma once

#include <span>
#include <string>

#include "psched/launch/mpiexec/job.h"

namespace psched::mpiexec {

// Stops at --help or --version. Throws UsageError.
Job read_job(std::span<const std::string> words, const Surroundings& around);

}  // namespace psched::mpiexec
