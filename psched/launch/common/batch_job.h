// What a batch system has left in aprun's environment.
#pragma once

#include <cstdlib>
#include <string_view>

namespace psched::launch {

inline bool in_batch_job() {
  return std::getenv("PBS_JOBID") != nullptr || std::getenv("SLURM_JOB_ID") != nullptr;
}

// PBS gives NCPUS and OMP_NUM_THREADS one value, which is for the whole job and not for a PE.
inline bool thread_count_is_from_pbs() {
  const char* threads = std::getenv("OMP_NUM_THREADS");
  const char* cpus = std::getenv("NCPUS");
  return std::getenv("PBS_JOBID") != nullptr && threads != nullptr && cpus != nullptr &&
         std::string_view(threads) == cpus;
}

}  // namespace psched::launch
