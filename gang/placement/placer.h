// Chooses CPUs for a shape out of the room that it is offered. It looks first among CPUs that cost
// nobody any time, then among those that an existing party leaves free, and only then makes the
// rotation longer.
#pragma once

#include <optional>
#include <vector>

#include "gang/placement/shape.h"
#include "gang/state/cpu_books.h"

namespace psched::gang {

struct Room {
  CpuSet cpus;
  MemoryRoom memory;
  // What the application has now, if it is looking for somewhere else: no burden to itself.
  CpuSet own;
  // Taking these is better than slicing, although they are in use.
  CpuSet yielding;
  // If no party may be added: the gaps in the present ones. It has to fit into one of them.
  std::optional<std::vector<CpuSet>> seats;

  // No application with more CPUs fits.
  unsigned widest() const;
};

class Placer {
 public:
  // `parties` has the CPUs that each party's own gangs take.
  Placer(const Machine& machine, const Site& site, const CpuBooks& books,
         const std::vector<CpuSet>& parties)
      : machine_(machine), site_(site), books_(books), parties_(parties) {}

  // A malleable shape is placed at its least width.

  std::optional<Places> place(const Shape& shape, const Room& room) const;

 private:
  const Machine& machine_;
  const Site& site_;
  const CpuBooks& books_;
  const std::vector<CpuSet>& parties_;
};

}  // namespace psched::gang
