// The machine's GPUs. Unlike its CPUs they are found while the daemon runs. Elsewhere in the
// scheduler, a GPU's index is its position here.
#pragma once

#include <optional>
#include <vector>

#include "gang/api/request.h"

namespace psched::gang {

using GpuIndexes = std::vector<unsigned>;

class GpuTable {
 public:
  // None while the driver has yet to say. Every request then waits.
  void set(std::optional<std::vector<Gpu>> gpus);
  // One for each GPU.
  void set_states(std::vector<GpuState> states) { states_ = std::move(states); }

  bool is_known() const { return is_known_; }
  const std::vector<Gpu>& all() const { return gpus_; }
  unsigned size() const { return static_cast<unsigned>(gpus_.size()); }
  GpuState state(unsigned index) const { return states_.at(index); }
  std::optional<unsigned> index_of(const GpuId& id) const;
  unsigned distance(unsigned from, unsigned to) const;

  // Those that could serve it. Throws, with what the machine has, if there are too few.
  GpuIndexes suiting(const Posting& posting) const;
  // What it counts for as Resource::gpus. A part is measured against the largest GPU of its type.
  std::uint64_t amount_of(const Request& request) const;

 private:
  std::string describe_models(const GpuIds& among) const;

  bool is_known_ = true;
  std::vector<Gpu> gpus_;
  std::vector<GpuState> states_;
};

}  // namespace psched::gang
