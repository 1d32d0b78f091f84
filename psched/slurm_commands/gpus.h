// Slurm's options for GPUs, and their meaning.
#pragma once

#include <optional>
#include <string>

#include "gang/api/gpus.h"
#include "psched/slurm_commands/host.h"
#include "psched/slurm_commands/options.h"

namespace psched::slurm_commands {

// In all, for so many tasks. None if no option asks for any, or declines them.
std::optional<gang::GpuRequest> read_gpus(const Arguments& arguments, unsigned tasks);
// The number of tasks that the options for GPUs imply, if they do.
std::optional<unsigned> tasks_for_gpus(const Arguments& arguments);
// Whether each task sees only its own.
bool binds_gpus(const Arguments& arguments);
// For what --gres names besides GPUs.
void warn_of_other_gres(Arguments& arguments);

// "gpu:nvidia_a100:4,gpu:tesla_t4:1"; with `used`, of those that are held.
std::string describe_gres(const Host& host, bool used);

}  // namespace psched::slurm_commands
