#include "psched/batch/sessions.h"

#include <algorithm>

namespace psched::batch {

pbsif::Session session_of(const kernel::ProcessStat& member) {
  const auto leader = kernel::stat_process(member.session);
  return {.id = member.session,
          .leader_started = leader ? leader->id.started : 0,
          .serial = kernel::autogroup_of(member.id.pid)};
}

bool lives(const pbsif::Session& session, const std::vector<kernel::ProcessStat>& processes) {
  const auto member = std::ranges::find(processes, session.id, &kernel::ProcessStat::session);
  return member != processes.end() && session.continues_as(session_of(*member));
}

std::optional<kernel::Rlimit> rlimit_for(limits::Resource resource) {
  switch (resource) {
    case limits::Resource::pmppt:
      return kernel::Rlimit::cpu_time;
    case limits::Resource::mppfile:
      return kernel::Rlimit::file_size;
    case limits::Resource::pmppvmem:
      return kernel::Rlimit::address_space;
    case limits::Resource::core:
      return kernel::Rlimit::core_size;
    default:
      return std::nullopt;
  }
}

}  // namespace psched::batch
