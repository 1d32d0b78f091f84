// The machine as launched applications leave it, one after another, for the sake of a posted one.
#pragma once

#include <optional>
#include <vector>

#include "gang/state/state.h"

namespace psched::gang {

class Vacancies {
 public:
  // A malleable application gives up the `reclaimable` CPUs before anything ends.
  Vacancies(const State& state, const Application& app, Bytes memory_needed, CpuSet reclaimable);

  // Whether that one's exit could help.
  bool is_in_the_way(const Application& other) const;
  void remove(const Application& other);

  // Much cheaper than a search.
  bool may_suffice() const { return has_cpus_and_memory() && has_gpus(); }
  std::optional<Placement> place() const;
  std::optional<Placement> place_without_reservations() const;
  // Fills in what the earmark has to keep, beyond that which has been returned.
  void set_aside(const Placement& placement, Earmark& earmark) const;

 private:
  bool has_cpus_and_memory() const;
  bool has_gpus() const;
  CpuSet open() const;
  std::optional<Placement> place_in(Room room) const;

  const State& state_;
  const Application& app_;
  CpuSet permitted_;
  CpuSet reclaimable_;
  CpuLedger cpus_;
  MemoryUse returned_;
  Bytes needed_;
  Bytes free_memory_;
  std::vector<const Application*> gpu_holders_;
};

}  // namespace psched::gang
