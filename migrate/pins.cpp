#include "migrate/pins.h"

#include <algorithm>

#include "config/error.h"
#include "config/spelling.h"

namespace psched::migrate {
namespace {

using Pins = kernel::ThreadMasks;

Pins read_pins(const kernel::Apteam& team) {
  Pins pins;
  for (const pid_t pid : team.freezer().processes()) pins.merge(kernel::masks_of(pid));
  return pins;
}

}  // namespace

CpuSet translate(const CpuSet& cpus, const CpuMap& map, const CpuSet& otherwise) {
  CpuSet matched;
  for (const Cpu cpu : cpus) {
    if (const auto found = map.find(cpu); found != map.end()) matched.insert(found->second);
  }
  return matched.empty() ? otherwise : matched;
}

CpuMap match_cpus(const gang::Places& from, const gang::Places& to) {
  CpuMap map;
  for (std::size_t pe = 0; pe < std::min(from.size(), to.size()); ++pe) {
    for (std::size_t at = 0; at < std::min(from[pe].cpus.size(), to[pe].cpus.size()); ++at) {
      map[from[pe].cpus[at]] = to[pe].cpus[at];
    }
  }
  return map;
}

void repin(const kernel::Apteam& team, const gang::Places& from, const gang::Places& to,
           const CpuSet& tolerated) {
  const Pins before = read_pins(team);
  const CpuMap map = match_cpus(from, to);
  const CpuSet target = gang::cpus_of(to);
  team.confine(target | tolerated);
  for (const auto& [thread, cpus] : before) {
    if (kernel::set_affinity(thread, translate(cpus, map, target)) || errno == ESRCH) continue;
    const std::error_code cause(errno, std::generic_category());
    team.confine(gang::cpus_of(from) | tolerated);
    for (const auto& [restored, old] : before) kernel::set_affinity(restored, old);
    throw Error("thread {} cannot be bound to CPUs {}: {}", thread, format_ids(target),
                cause.message());
  }
}

void rebind(const kernel::Apteam& team, const std::vector<pid_t>& pes, const gang::Places& places) {
  const Pins before = read_pins(team);
  const CpuSet all = gang::cpus_of(places);
  team.confine(all);
  for (const kernel::Member& member : team.members(pes)) {
    const bool at_work = member.pe && *member.pe < places.size();
    const CpuSet home = at_work && !member.in_step ? CpuSet::of(places[*member.pe].cpus) : all;
    for (const pid_t thread : kernel::threads_of(member.stat.id.pid)) {
      const auto old = before.find(thread);
      const bool stays = old != before.end() && home.includes(old->second);
      kernel::set_affinity(thread, stays ? old->second : home);
    }
  }
}

void repin_new_threads(const kernel::Apteam& team, const gang::Places& first,
                       const gang::Places& current) {
  const CpuSet home = gang::cpus_of(current);
  const CpuMap map = match_cpus(first, current);
  for (const auto& [thread, cpus] : read_pins(team)) {
    if (!home.includes(cpus)) kernel::set_affinity(thread, translate(cpus, map, home));
  }
}

}  // namespace psched::migrate
