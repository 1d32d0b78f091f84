// How much memory the simulated machine has, and how much of it each job takes.
#pragma once

#include <optional>

#include "psched/sim/traces/workload.h"

namespace psched::sim {

struct MemoryModel {
  // The machine's, for each CPU. Without it, there is enough for memory never to decide anything.
  std::optional<Bytes> per_cpu;
  // What a job takes for each of its CPUs, where the trace does not say.
  Bytes job_per_cpu = 256 * kMiB;

  // Never more than its CPUs have, so that a queue which hands out CPUs is never short of memory.
  Bytes per_cpu_of(const Job& job) const;
  // Makes `job_per_cpu` that part of `per_cpu`. It first chooses a machine if there is none.
  void give_jobs(double share, const Workload& workload);
};

}  // namespace psched::sim
