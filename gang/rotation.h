// Follows a timetable through time: whose slice it is, and when that ends. Pure, like the
// scheduler, but apart from it, so that the thread that switches never waits for a placement.
#pragma once

#include <optional>
#include <vector>

#include "gang/timetable.h"

namespace psched::gang {

// A gang that runs before and after is in neither list.
struct Switch {
  std::vector<Apid> freeze;
  std::vector<Apid> thaw;
};

class Rotation {
 public:
  // A gang that is new to the timetable counts as frozen; one that left it is forgotten.
  void follow(Timetable timetable);
  // Asks for a slice out of turn: for a new gang, one that woke, or one with a signal to handle,
  // even if it is in no party. Each user has a budget of these for each rotation.
  void hurry(Apid apid);

  // Call it after either of those, and at next_switch(). Spanning jobs are cut from `wall`.
  Switch advance(Time now, WallTime wall);
  // None while nobody waits for a turn.
  std::optional<Time> next_switch() const;
};

}  // namespace psched::gang
