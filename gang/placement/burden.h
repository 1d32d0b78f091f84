// How much else is on a CPU, as one application that looks for places sees it.
#pragma once

#include "gang/state/cpu_books.h"

namespace psched::gang {

struct Burden {
  static constexpr unsigned kGang = 16;  // The weight of one running gang.

  const CpuBooks& books;
  const CpuSet& own;

  // Other gangs that want to run there.
  unsigned gangs(Cpu cpu) const {
    return static_cast<unsigned>(std::max(0, books.busy(cpu) - (own.contains(cpu) ? 1 : 0)));
  }

  // A running gang weighs most, then outside processes, then a holder that does not run. A trace
  // of outside load weighs nothing, so that noise does not decide placements.
  unsigned weight(Cpu cpu) const {
    constexpr unsigned kOutsideSteps = 4;
    const auto outside = static_cast<unsigned>(books.outside(cpu) * kOutsideSteps);
    const int holders = std::max(0, books.holders(cpu) - (own.contains(cpu) ? 1 : 0));
    return kGang * gangs(cpu) + (kGang / kOutsideSteps - 1) * outside + holders;
  }
};

}  // namespace psched::gang
