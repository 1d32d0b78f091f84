// Picks the parallel jobs out of a scan: the threads of one process, or processes that share
// memory, as ranks do. Process groups would mislead, since launchers make their own. It has no
// clock and reads nothing.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/hardware.h"
#include "gang/api/request.h"
#include "psched/daemon/outside/outside_tally.h"

namespace psched::daemon {

struct ParallelJob {
  struct Process {
    const ProcessSample* sample = nullptr;
    std::vector<ThreadUse> busy;  // Never empty.
  };

  std::vector<Process> processes;  // By pid.
  unsigned busy_threads = 0;
  double waiting = 0;     // The part of their demand that those spent waiting for a CPU.
  bool may_spin = false;  // At least two of them.

  const ProcessSample& first() const { return *processes.front().sample; }
  bool is_crowded() const { return waiting >= 0.2; }
  kernel::Masks masks() const;
};

// The result points into `busy`.
std::vector<ParallelJob> parallel_jobs_in(const std::vector<BusyProcess>& busy);

// A place for each process, with a CPU for each busy thread, where it runs or as near as it may.
// With too few CPUs for that, they all get one place. None if that would cost the job CPUs, because
// it uses some that psched does not manage.
std::optional<gang::Places> places_of(const ParallelJob& job, const Hardware& hardware);

// What /Outside/Control would gain, as a sentence. Empty unless two of them crowd each other.
std::string describe_rivals(const std::vector<ParallelJob>& jobs,
                            const std::function<std::string(UserId)>& name_of_user);

}  // namespace psched::daemon
