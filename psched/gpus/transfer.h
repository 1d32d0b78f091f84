// Moves the GPU state of live processes to the host's memory and back, with the checkpoint calls of
// NVIDIA's driver. A thread of each process does the work, so none may be frozen.
#pragma once

#include <sys/types.h>

#include <span>

#include "psched/protocol/gpu_survey.h"

namespace psched::gpus {

// All of them, or none.
protocol::TransferResult park(std::span<const pid_t> pids);
// From whatever point a park() has reached.
protocol::TransferResult unpark(std::span<const pid_t> pids);

}  // namespace psched::gpus
