// Chooses CPUs for a request out of the room that it is offered. It looks first among CPUs that
// cost nobody any time, then among those that an existing party leaves free, and only then adds a
// party.
#pragma once

#include <optional>
#include <span>

#include "gang/placement/gpu_picker.h"
#include "gang/placement/shape.h"
#include "gang/state/cpu_ledger.h"

namespace psched::gang {

// A gang tries only so many parties for a gap, so that thousands take a time in proportion.
inline constexpr std::size_t kPartiesTried = 16;

// What an application may take.
struct Room {
  CpuSet cpus;
  MemoryRoom memory;
  // What the application has now, if it is looking for somewhere else. That is not in its way.
  CpuSet own;
  // In use, but a malleable application can give them up, which is better than slicing.
  CpuSet reclaimable;
  std::optional<GpuRoom> gpus;  // None if they are not in question, as in a move.
};

// All that an application is given at its launch.
struct Placement {
  Places places;
  GpuIds gpus;
};

class Placer {
 public:
  // `parties` has the CPUs that each party's own gangs take.
  Placer(const Machine& machine, const Site& site, const CpuLedger& ledger,
         std::span<const CpuSet> parties)
      : machine_(machine), site_(site), ledger_(ledger), parties_(parties) {}

  // A malleable shape is placed at its least width.
  std::optional<Places> place(const Shape& shape, const Room& room) const;
  // Adds what else the shape gets out of the room in which those places were found.
  Placement complete(const Shape& shape, const Room& room, Places places) const;

 private:
  const Machine& machine_;
  const Site& site_;
  const CpuLedger& ledger_;
  std::span<const CpuSet> parties_;
};

}  // namespace psched::gang
