// Tells the job limits table of Slurm's jobs, through psched_job as the PBS hooks do. For root.
#pragma once

#include <cstdint>
#include <string>

#include "psched/protocol/run_directory.h"

namespace psched::slurm_plugin {

struct Allocation {
  std::uint32_t id = 0;
  std::string user;
  std::string cores;   // Those that Slurm has given it on this host, as a list.
  std::string limits;  // Any others, as qsub spells them.
  // The step that the session is. The daemon believes its tasks only as far as they agree.
  std::string step;
  unsigned tasks = 0;
  bool spanning = false;
};

// Adds the caller's session to the job. Both throw with psched_job's message.
void publish(const protocol::RunDirectory& directory, const Allocation& job);
void withdraw(const protocol::RunDirectory& directory, std::uint32_t job);

}  // namespace psched::slurm_plugin
