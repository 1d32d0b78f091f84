#include "psched/slurm_commands/step_shape.h"

#include <algorithm>

namespace psched::slurm_commands {

StepShape shape_step(const Arguments& arguments, unsigned job_cpus, const Host& host) {
  Arguments counted = arguments;
  if (arguments.has("--cpus-per-task") &&
      arguments.latest({"--ntasks", "--ntasks-per-node"}).empty()) {
    const unsigned fit = job_cpus / arguments.read("--cpus-per-task", parse_count).value();
    counted.given.push_back({"--ntasks", std::to_string(std::max(fit, 1U))});
  }
  StepShape shape{read_allocation(counted, host)};
  Allocation& allocation = shape.allocation;
  const bool is_exact = !arguments.latest({"--cpus-per-task", "--exact", "--exclusive"}).empty();
  shape.whole = !is_exact || arguments.has("--whole") || arguments.has("--overcommit");
  // More than the job has is for the daemon to refuse.
  if (shape.whole && allocation.cpus <= job_cpus) {
    if (arguments.latest({"--mem", "--mem-per-cpu"}) == "--mem-per-cpu")
      allocation.memory = allocation.memory / allocation.cpus * job_cpus;
    allocation.cpus = job_cpus;
  }
  return shape;
}

}  // namespace psched::slurm_commands
