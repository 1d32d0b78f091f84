#include "psched/daemon/apps/application.h"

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

void Application::tell(const protocol::FromDaemon& event) const {
  for (const auto& weak : clients) {
    if (const ClientPtr client = weak.lock()) client->tell(event);
  }
}

}  // namespace psched::daemon
