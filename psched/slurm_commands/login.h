// The user's name, shell and login.
#pragma once

#include <sys/types.h>

#include "psched/slurm_commands/environment.h"

namespace psched::slurm_commands {

std::string user_name();
// The primary group of a user. Either part is empty if there is no such.
std::pair<std::string, std::string> group_number_and_name(uid_t uid);

// The folder that has our srun and the rest under their own names.
std::string commands_folder();

// Runs the user's profile, and returns the variables that it leaves, with our folder in PATH.
Environment login_environment();

}  // namespace psched::slurm_commands
