// Chooses the command, and turns its errors into Slurm's exit statuses.
#pragma once

namespace psched::slurm_commands {

int dispatch(int argc, char** argv);

}  // namespace psched::slurm_commands
