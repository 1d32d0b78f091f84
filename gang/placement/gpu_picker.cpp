#include "gang/placement/gpu_picker.h"

#include <algorithm>
#include <compare>

namespace psched::gang {
namespace {

// What counts against a set of GPUs, the weightiest first.
struct Drawbacks {
  unsigned apart = 0;       // Summed over its pairs. Unlike models wait for the slowest.
  unsigned opened = 0;      // GPUs that nobody holds. A part joins other parts if it can.
  std::int64_t spare = 0;   // A part takes the tightest room, and a whole request the largest GPU.
  unsigned far = 0;         // Its GPUs that have none of the CPUs near them.
  unsigned links_lost = 0;  // How close the free GPUs that it leaves were to it.

  auto operator<=>(const Drawbacks&) const = default;
};

class GpuSearch {
 public:
  GpuSearch(const GpuTable& table, const Shape& shape, const GpuRoom& room, const CpuSet& cpus)
      : table_(table), room_(room), cpus_(cpus), open_(open_gpus(shape, room)) {}

  // It grows a set from each GPU in turn. Trying every set would take seconds among MIG instances.
  std::optional<GpuIndexes> best(unsigned count) const {
    if (open_.size() < count) return std::nullopt;
    std::vector<GpuIndexes> sets;
    for (const unsigned seed : open_) sets.push_back(grown_from(seed, count));
    return std::ranges::min(sets, {}, [this](const GpuIndexes& set) { return drawbacks_of(set); });
  }

 private:
  unsigned apart(unsigned one, unsigned other) const {
    const bool alike = table_.all()[one].name == table_.all()[other].name;
    return table_.distance(one, other) + (alike ? 0 : Gpu::kFarthest);
  }

  GpuIndexes grown_from(unsigned seed, unsigned count) const {
    std::map<unsigned, unsigned> costs;  // Of those that could join it.
    for (const unsigned gpu : open_) costs[gpu] = 0;
    GpuIndexes set{seed};
    while (set.size() < count) {
      costs.erase(set.back());
      for (auto& [gpu, cost] : costs) cost += apart(gpu, set.back());
      const auto cost_of = [](const auto& entry) { return entry.second; };
      set.push_back(std::ranges::min_element(costs, {}, cost_of)->first);
    }
    std::ranges::sort(set);
    return set;
  }

  Drawbacks drawbacks_of(const GpuIndexes& set) const {
    Drawbacks all;
    for (const unsigned index : set) {
      const Gpu& gpu = table_.all()[index];
      const bool is_free = room_[index] == kAllOfGpu;
      all.opened += is_free ? 1 : 0;
      // In gigabytes, since like cards differ by a few megabytes.
      all.spare += is_free ? -static_cast<std::int64_t>(gpu.memory / kGiB)
                           : static_cast<std::int64_t>(room_[index] / kGiB);
      all.far += gpu.near.empty() || gpu.near.intersects(cpus_) ? 0 : 1;
      for (const unsigned other : open_) {
        if (other == index) continue;
        if (std::ranges::binary_search(set, other)) {
          all.apart += apart(index, other);
        } else {
          all.links_lost += Gpu::kFarthest - table_.distance(index, other);
        }
      }
    }
    return all;
  }

  const GpuTable& table_;
  const GpuRoom& room_;
  const CpuSet& cpus_;
  GpuIndexes open_;
};

}  // namespace

GpuIndexes open_gpus(const Shape& shape, const GpuRoom& room) {
  GpuIndexes open = shape.gpus;
  std::erase_if(open, [&](unsigned index) {
    const Bytes part = shape.posting.request.gpus.value().memory;
    return room.at(index) < (part > 0 ? part : kAllOfGpu);
  });
  return open;
}

std::optional<GpuIndexes> pick_gpus(const GpuTable& table, const Shape& shape, const GpuRoom& room,
                                    const CpuSet& cpus) {
  const unsigned count = shape.posting.request.gpu_count();
  return count == 0 ? GpuIndexes() : GpuSearch(table, shape, room, cpus).best(count);
}

}  // namespace psched::gang
