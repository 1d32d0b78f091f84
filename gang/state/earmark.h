// What is set aside for a posted application that does not fit yet, so that smaller ones behind it
// cannot keep it waiting for ever. It is what the literature on backfill calls a reservation; in
// psched that word belongs to the batch system.
#pragma once

#include <span>

#include "gang/api/request.h"
#include "gang/resources/pool.h"

namespace psched::gang {

// One that has waited this long goes ahead in the queue, and has longer turns.
inline constexpr Duration kOverdue = std::chrono::hours(24);

struct Earmark {
  Apid apid{};
  // The time in slices until it is expected to fit, and whether that follows from --time alone.
  Duration wait{};
  bool certain = true;
  Time since;  // It has had an earmark without a break.

  // If a pool has refused it: what will be in use there once it has started.
  std::string pool;
  Amounts used_then;

  // Otherwise there is no room for it in its partition.
  unsigned partition = 0;
  unsigned arena = 0;  // As in Shape.
  CpuSet cpus;
  bool exclusive = false;
  std::uint64_t room_epoch = 0;  // In which those were chosen.
  MemoryUse memory;              // What it needs beyond that which will have come free by then.
  GpuIds gpus;

  bool is_overdue(Time now) const { return now - since >= kOverdue; }
  bool is_in(unsigned other_arena) const { return pool.empty() && arena == other_arena; }
  // It is the one that all the partition's applications compete for.
  bool is_partitions() const { return is_in(partition); }
  bool keeps_the_same(const Earmark& other) const {
    return cpus == other.cpus && memory == other.memory && gpus == other.gpus;
  }
};

using Earmarks = std::span<const Earmark>;

}  // namespace psched::gang
