// srun --label
#pragma once

#include <string>

namespace psched::slurm_commands {

// Returns in a child. The caller stays to copy the child's output, with `label` before each line,
// and then ends as the child did; so the application lasts until its last line is out.
void label_output(const std::string& label);

}  // namespace psched::slurm_commands
