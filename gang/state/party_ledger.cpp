#include "gang/state/party_ledger.h"

#include <algorithm>

namespace psched::gang {

void PartyLedger::join(Application& app) {
  if (app.home) return;
  auto free =
      std::ranges::find_if(taken_, [&](const CpuSet& cpus) { return !cpus.intersects(app.cpus); });
  if (free == taken_.end()) free = taken_.emplace(free);
  *free |= app.cpus;
  app.home = free - taken_.begin();
}

void PartyLedger::leave(Application& app) {
  if (app.home) taken_[*app.home] -= app.cpus;
  app.home.reset();
}

void PartyLedger::assign(std::span<const PartyList> lanes) {
  taken_.clear();
  for (const PartyList& parties : lanes) {
    if (parties.size() > taken_.size()) taken_.resize(parties.size());
    for (unsigned index = 0; index < parties.size(); ++index) {
      taken_[index] |= parties[index].resident_cpus();
      for (const Application* app : parties[index].residents())
        applications_.edit(*app).home = index;
    }
  }
}

}  // namespace psched::gang
