// psched's messages, for those who came through Slurm's commands.
#pragma once

#include <string>
#include <string_view>

namespace psched::launch {

// With sbatch's options for aprun's, and tasks and jobs for PEs and applications.
std::string in_slurm_terms(std::string_view sentence);

}  // namespace psched::launch
