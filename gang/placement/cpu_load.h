// How much else is on a CPU, as one application that looks for places sees it.
#pragma once

#include "gang/state/cpu_ledger.h"

namespace psched::gang {

struct CpuLoad {
  static constexpr unsigned kGangWeight = 16;  // The weight of one running gang.

  const CpuLedger& ledger;
  const CpuSet& own;  // Where that application itself wants to run, which does not count.

  // Other gangs that want to run there.
  unsigned gangs(Cpu cpu) const {
    return static_cast<unsigned>(std::max(0, ledger.busy(cpu) - (own.contains(cpu) ? 1 : 0)));
  }

  // A running gang weighs most, then outside processes, then an occupant that does not run. A
  // little outside load weighs nothing, so that noise does not decide placements.
  unsigned weight(Cpu cpu) const {
    constexpr unsigned kOutsideSteps = 4;
    const auto outside = static_cast<unsigned>(ledger.outside(cpu) * kOutsideSteps);
    const int occupants = std::max(0, ledger.occupants(cpu) - (own.contains(cpu) ? 1 : 0));
    return kGangWeight * gangs(cpu) + (kGangWeight / kOutsideSteps - 1) * outside + occupants;
  }
};

}  // namespace psched::gang
