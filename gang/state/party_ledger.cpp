#include "gang/state/party_ledger.h"

#include <algorithm>
#include <utility>

namespace psched::gang {

std::vector<unsigned> PartyLedger::in(const Partition& partition) const {
  std::vector<unsigned> parties;
  for (unsigned party = 0; party < taken_.size(); ++party) {
    if (taken_[party].intersects(partition.cpus)) parties.push_back(party);
  }
  return parties;
}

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

void PartyLedger::move_last(unsigned party, const Partition& partition) {
  const unsigned last = in(partition).back();
  if (party == last) return;
  const CpuSet ours = taken_[party] & partition.cpus;
  const CpuSet theirs = taken_[last] & partition.cpus;
  taken_[party] = (taken_[party] - ours) | theirs;
  taken_[last] = (taken_[last] - theirs) | ours;
  for (Application* app : applications_.edit_launched()) {
    const bool in_either = app->home == party || app->home == last;
    if (in_either && partition.cpus.intersects(app->cpus)) {
      app->home = app->home == party ? last : party;
    }
  }
}

bool PartyLedger::assign(std::span<const PartyList> lanes) {
  bool changed = false;
  taken_.clear();
  for (const PartyList& parties : lanes) {
    if (parties.size() > taken_.size()) taken_.resize(parties.size());
    for (unsigned index = 0; index < parties.size(); ++index) {
      taken_[index] |= parties[index].resident_cpus();
      for (const Application* app : parties[index].residents()) {
        changed |= std::exchange(applications_.edit(*app).home, index) != index;
      }
    }
  }
  return changed;
}

}  // namespace psched::gang
