#include "migrate/floating.h"

namespace psched::migrate {

void Floating::set_pool(const kernel::Apteam& team, const std::vector<pid_t>& pes,
                        const gang::Places& places, const CpuSet& pool) {
  // All of them, since a change of cpuset makes some kernels forget each thread's own affinity.
  std::map<pid_t, CpuSet> pins;
  for (const kernel::Member& member : team.members(pes)) {
    for (const pid_t thread : kernel::threads_of(member.stat.id.pid)) {
      CpuSet& cpus = pins[thread] = kernel::affinity(thread);
      if (!member.pe || member.in_step || *member.pe >= places.size()) continue;
      const CpuSet place = CpuSet::of(places[*member.pe].cpus);
      if (pool_.empty() ? !cpus.includes(place) : place.includes(cpus)) continue;
      const CpuSet& binding =
          bindings_.try_emplace(*member.pe, pool_.empty() ? cpus : place).first->second;
      cpus = pool.empty() ? binding : pool;
    }
  }
  team.confine(gang::cpus_of(places) | pool);
  for (const auto& [thread, cpus] : pins) kernel::set_affinity(thread, cpus);
  pool_ = pool;
  if (pool.empty()) bindings_.clear();
}

}  // namespace psched::migrate
