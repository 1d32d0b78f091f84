// How hosts that never talk to each other run the parts of one job at the same moments: slices are
// numbered by the wall clock, and in each of them every host ranks the spanning jobs alike.
#pragma once

#include <cstdint>

#include "config/units.h"

namespace psched::gang {

constexpr std::int64_t slice_number(WallTime wall, Duration slice) {
  return wall.time_since_epoch() / slice;
}

// In these slices a host's own applications choose first.
constexpr bool is_local_slice(std::int64_t number) { return number % 3 == 0; }

// The highest runs. It is part of the contract between hosts, so it never changes: SplitMix64's
// finaliser, which orders any set of jobs afresh, and without bias, in every slice.
constexpr std::uint64_t spanning_rank(std::uint64_t job, std::int64_t number) {
  const auto mix = [](std::uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  };
  return mix(mix(job) + static_cast<std::uint64_t>(number) * 0x9e3779b97f4a7c15);
}

}  // namespace psched::gang
