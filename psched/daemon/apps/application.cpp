#include "psched/daemon/apps/application.h"

#include <numeric>

#include "config/spelling.h"

namespace psched::daemon {

std::vector<Bytes> Application::memory_claims() const {
  std::vector<Bytes> by_pe;
  const std::vector<Bytes>& as_given = record.posting.memory_as_given;
  for (std::size_t at = 0; const gang::Part& part : request().parts) {
    by_pe.insert(by_pe.end(), part.pes, at < as_given.size() ? as_given[at] : part.memory_per_pe);
    ++at;
  }
  return by_pe;
}

Bytes Application::claimed_memory() const {
  const std::vector<Bytes> claims = memory_claims();
  return std::reduce(claims.begin(), claims.end());
}

Duration Application::grace(const Settings& settings) const {
  return std::chrono::seconds(record.slurm_rules ? settings.slurm_kill_grace_seconds
                                                 : settings.kill_grace_seconds);
}

void Application::tell(const protocol::FromDaemon& event) const {
  for (const auto& weak : clients) {
    if (const ClientPtr client = weak.lock()) client->tell(event);
  }
}

protocol::Notice oom_notice(std::string_view victim, Bytes limit) {
  return {.text = fmt::format("{} was killed, having exceeded the memory limit of {}; raise --mem",
                              victim, describe_size(limit)),
          .urgent = true,
          .outgrown = protocol::Outgrown::memory};
}

}  // namespace psched::daemon
