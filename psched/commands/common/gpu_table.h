// The GPUs, as psview and xtprocadmin show them.
#pragma once

#include "gang/api/snapshot.h"
#include "psched/commands/common/job_tables.h"

namespace psched::commands {

// "free", "held", "shared", "outside", "unseen" or "drained"
std::string_view state_word(const gang::GpuStatus& gpu);
// Since when no holder has used it.
std::optional<Time> idle_since(const gang::GpuStatus& gpu);

AnnotatedTable gpu_table(const std::vector<gang::GpuStatus>& gpus, Time now);

}  // namespace psched::commands
