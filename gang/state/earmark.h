// CPUs and memory that are set aside for a posted application which does not fit yet, so that
// smaller ones behind it cannot keep it waiting for ever. It is what the literature on backfill
// calls a reservation; in psched that word belongs to the batch system.
#pragma once

#include <optional>
#include <span>

#include "gang/api/request.h"

namespace psched::gang {

struct Earmark {
  Apid apid{};
  unsigned partition = 0;
  // Where no party can be added, these are set aside in the partition's last.
  CpuSet cpus;
  MemoryUse memory;
  bool exclusive = false;
  bool accelerated = false;
  // The time in slices until it could start, if those in its way all gave a --time.
  std::optional<Duration> wait;
  // The memory that will have come free by then, and so need not be kept for it now.
  MemoryUse returned;
};

using Earmarks = std::span<const Earmark>;

}  // namespace psched::gang
