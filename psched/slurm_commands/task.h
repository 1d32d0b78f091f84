// `psched_slurm task` is what aprun starts in each of srun's PEs. It gives the task its variables,
// its files and its early signal, and then runs the program.
#pragma once

#include "psched/slurm_commands/environment.h"
#include "psched/slurm_commands/options.h"

namespace psched::slurm_commands {

// Slurm's %a outside an array.
inline constexpr std::string_view kNoIndex = "4294967294";

// The words that go before the program.
Words task_words(const Words& options);

// A file's name for the task that has this environment. None if that lacks something that the name
// needs, as srun's own lacks the task's number.
std::optional<std::string> task_file(std::string_view pattern, const Environment& environment);

// Returns only if it fails, with the cause in errno. It searches this process's PATH.
void execute(Words words, Environment environment);

}  // namespace psched::slurm_commands
