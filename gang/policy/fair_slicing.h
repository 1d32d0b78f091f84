// The slicing policy in use: as few parties as first fit finds, taken in turn, with the time
// divided among users by their shares, and weighted by priority.
#pragma once

#include "gang/policy/slicing_policy.h"

namespace psched::gang {

class FairSlicing : public SlicingPolicy {
 public:
  PartyList group(Applications gangs, const PartyRules& rules) const override;
  // Each gang takes one spare turn before any takes a second.
  void add_guests(PartyList& parties) const override;
  // A user's time is divided among their residents that cannot all have a CPU at once, and each
  // step of priority doubles a gang's part. The longest turn is `slice`.
  std::vector<Duration> slices(const PartyList& parties, Duration slice) const override;
  // The same parts, as if all of the gangs were in one party.
  std::vector<double> weights(Applications gangs) const override;
  TurnOrder turn_order() const override { return longest_waiting_first; }
};

}  // namespace psched::gang
