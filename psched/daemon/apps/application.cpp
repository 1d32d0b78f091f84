#include "psched/daemon/apps/application.h"

namespace psched::daemon {

std::vector<Bytes> Application::memory_claims() const {
  std::vector<Bytes> by_pe;
  for (const gang::Part& part : request().parts)
    by_pe.insert(by_pe.end(), part.pes, part.memory_per_pe);
  return by_pe;
}

void Application::tell(const protocol::FromDaemon& event) const {
  for (const auto& weak : clients) {
    if (const ClientPtr client = weak.lock()) client->tell(event);
  }
}

}  // namespace psched::daemon
