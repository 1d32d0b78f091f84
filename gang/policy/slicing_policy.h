// The choice of who runs next: which gangs run together, for how long, and in which order. A policy
// is asked about one partition at a time, and only answers. fair_slicing.h has the one in use.
#pragma once

#include <vector>

#include "gang/api/timetable.h"
#include "gang/state/party.h"

namespace psched::gang {

class SlicingPolicy {
 public:
  virtual ~SlicingPolicy() = default;

  // Makes each gang a resident of exactly one party. The gangs come in the order of their present
  // parties, and `rules` are for Party's constructor.
  virtual PartyList group(Applications gangs, const PartyRules& rules) const = 0;
  // Lets gangs run in other parties than their own as well.
  virtual void add_guests(PartyList& parties) const = 0;
  // By party: the length of its turn, which must be above zero. `slice` is the partition's setting.
  virtual std::vector<Duration> slices(const PartyList& parties, Duration slice) const = 0;
  // By gang: its claim against others that run on the same CPU at the same time. The largest is 1.
  virtual std::vector<double> weights(Applications gangs) const = 0;
  // The timetable carries this to the thread that switches, which cannot call the policy.
  virtual TurnOrder turn_order() const = 0;
};

}  // namespace psched::gang
