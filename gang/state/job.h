// Applications that are started only as fast as their CPUs can take them: the tasks of one array,
// one user's single detached jobs, or one program that a user posts again and again in a loop.
#pragma once

#include "config/units.h"
#include "gang/resources/pool.h"
#include "gang/state/size_history.h"

namespace psched::gang {

struct Job {
  Pool pool;  // Its limits are on the load and on the tasks, in that order.
  // Otherwise each of its applications is young when it starts. A loop becomes one job like an
  // array once it has flooded its CPUs.
  bool ages_as_one = false;
  Duration in_slices{};  // Of all its applications, those that have ended too.
  Time last_posted;
  // The load of the application that was last measured, for those that have yet to be.
  std::uint64_t usual_load = UINT64_MAX;
  SizeHistory sizes;  // Of an array.

  bool is_full() const {
    return pool.used[Resource::load] >= pool.limits.front().most ||
           pool.used[Resource::tasks] >= pool.limits.back().most;
  }
};

}  // namespace psched::gang
