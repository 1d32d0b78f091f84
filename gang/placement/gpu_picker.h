// Chooses GPUs for a request out of those that have room for it.
#pragma once

#include <optional>
#include <vector>

#include "gang/placement/shape.h"

namespace psched::gang {

// By GPU: the memory that a part may have. Only one that nobody holds is kAllOfGpu.
using GpuRoom = std::vector<Bytes>;
inline constexpr Bytes kAllOfGpu = UINT64_MAX;

// Those that suit the shape, and have room for it.
GpuIndexes open_gpus(const Shape& shape, const GpuRoom& room);

// The best linked ones, in order. Among equals it takes those near `cpus`, and then those whose
// loss hurts the rest least. None if there are too few.
std::optional<GpuIndexes> pick_gpus(const GpuTable& table, const Shape& shape, const GpuRoom& room,
                                    const CpuSet& cpus);

}  // namespace psched::gang
