#include "psched/sim/replay/memory_model.h"

#include <algorithm>

namespace psched::sim {

Bytes MemoryModel::per_cpu_of(const Job& job) const {
  constexpr Bytes kMostToSpare = 1024 * kGiB;
  return std::min(job.memory_per_cpu.value_or(job_per_cpu), per_cpu.value_or(kMostToSpare));
}

void MemoryModel::give_jobs(double share, const Workload& workload) {
  if (!per_cpu) {
    // The machine held the largest job that the trace has a figure for.
    for (const Job& job : workload.jobs) per_cpu = std::max(per_cpu, job.memory_per_cpu);
  }
  if (!per_cpu) per_cpu = static_cast<Bytes>(static_cast<double>(job_per_cpu) / share);
  job_per_cpu = std::max(Bytes{1}, static_cast<Bytes>(static_cast<double>(*per_cpu) * share));
}

}  // namespace psched::sim
