// Which party each runnable gang is a resident of, and which CPUs that takes in each party.
// Placement reads it to find the gaps: the CPUs that a party leaves free.
//
// Parties are numbered from 0 within each partition. Those of different partitions that have the
// same number share an entry here, as they have no CPU in common.
#pragma once

#include <span>
#include <vector>

#include "gang/state/application_table.h"
#include "gang/state/party.h"

namespace psched::gang {

class PartyLedger {
 public:
  explicit PartyLedger(ApplicationTable& applications) : applications_(applications) {}

  // By party: the CPUs of its residents.
  const std::vector<CpuSet>& taken() const { return taken_; }

  // Until the next assign(), a gang is at home in the first party where its CPUs are free.
  void join(Application& app);
  void leave(Application& app);
  // Takes every gang's home from these lists.
  void assign(std::span<const PartyList> lanes);

 private:
  ApplicationTable& applications_;
  std::vector<CpuSet> taken_;
};

}  // namespace psched::gang
