// `psched_slurm task` is what aprun starts in each of srun's PEs. It gives the task its files, its
// labels and its early signal, and then runs the program.
#pragma once

#include "psched/slurm_commands/environment.h"
#include "psched/slurm_commands/options.h"

namespace psched::slurm_commands {

// Slurm's %a outside an array.
inline constexpr std::string_view kNoIndex = "4294967294";

// The words that go before the program.
Words task_words(const Words& options);
// The same for a job's script. There are none unless it is to have --signal=B:.
Words script_signal_words(const Arguments& arguments);

// The file that all the tasks of the step with this environment share. None if each has its own.
std::optional<std::string> shared_file(std::string_view pattern, Environment environment);

}  // namespace psched::slurm_commands
