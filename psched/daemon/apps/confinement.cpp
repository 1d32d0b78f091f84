#include "psched/daemon/apps/confinement.h"

#include <algorithm>

namespace psched::daemon {

kernel::Confinement confinement_of(const Application& app, const Hardware& hardware) {
  kernel::Confinement confinement;
  if (!hardware.described) {
    confinement.cpus = gang::cpus_of(app.record.places);
    // As after a move, an OpenMP runtime may bind new threads where it first ran.
    if (app.record.pins_itself) confinement.cpus |= gang::cpus_of(app.record.first_places);
    if (app.request().strict_memory) confinement.numa = gang::numa_of(app.record.places);
  }
  // The monitor holds each PE to its -m. This stops one that grows faster than the monitor looks,
  // and leaves room for the shepherd and the kernel's own tables.
  if (std::ranges::count(app.memory_claims(), 0) == 0) {
    const Bytes claimed = app.claimed_memory() + app.record.parked_gpu.value_or(ParkedGpu{}).size;
    confinement.memory = claimed + claimed / 32 + 32 * kMiB;
    confinement.dies_whole = !app.record.slurm_rules;
  }
  return confinement;
}

bool can_start_unconfined(const Application& app) {
  const AppRecord& record = app.record;
  const gang::Request& request = app.request();
  const bool limited = !record.constraints.listed.empty() || record.constraints.resident ||
                       std::ranges::any_of(request.parts, &gang::Part::memory_per_pe);
  // Open MPI's own launcher binds by the cpuset that it finds at its start.
  const bool may_bind_by_cpuset = !record.floats && request.pes() == 1;
  // A nested one would start in its parent's cpuset.
  return record.aprun && !record.is_stored() && !record.posting.batch && !record.posting.nested() &&
         !limited && !may_bind_by_cpuset && !request.strict_memory && request.least_pes == 0;
}

kernel::HardLimits hard_limits_of(const protocol::ProcessLimits& limits) {
  const auto most = [](const auto& limit, std::uint64_t needed_by_shepherd = 0) {
    return limit ? std::optional(std::max(limit->value, needed_by_shepherd)) : std::nullopt;
  };
  kernel::HardLimits hard{most(limits.cpu_time), most(limits.file_size),
                          most(limits.virtual_memory, 256 * kMiB), most(limits.core_size)};
  // A second later than the PEs' soft limit, whose signal tells them why.
  if (hard.cpu_time && *hard.cpu_time < UINT64_MAX) ++*hard.cpu_time;
  return hard;
}

}  // namespace psched::daemon
