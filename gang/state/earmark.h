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

  // Otherwise its partition has.
  unsigned partition = 0;
  CpuSet cpus;
  bool exclusive = false;
  std::uint64_t room_epoch = 0;  // In which those were chosen.
  MemoryUse memory;              // What it needs beyond that which will have come free by then.

  bool is_overdue(Time now) const { return now - since >= kOverdue; }
  bool is_in(unsigned index) const { return pool.empty() && partition == index; }
};

using Earmarks = std::span<const Earmark>;

}  // namespace psched::gang
