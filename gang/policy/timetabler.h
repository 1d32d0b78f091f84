// Turns the slicing policy's answers into the timetable. It does what any such policy needs: it
// sorts the runnable gangs by partition, sets the exempt ones aside, and checks the parties that it
// gets.
#pragma once

#include <vector>

#include "gang/api/timetable.h"
#include "gang/policy/sharing.h"
#include "gang/policy/slicing_policy.h"
#include "gang/state/state.h"

namespace psched::gang {

// The parties of each lane, which is a partition's list of them. They point at applications, so
// they are not to be read while State::needs_regrouping().
struct Lanes {
  std::vector<PartyList> everyone;
  // Whether some gang is left out of the turns, and whether one is because it sleeps.
  bool has_exempt = false;
  bool has_sleepers = false;
  std::vector<PartyList> without_exempt;  // Only if so.

  const std::vector<PartyList>& taking_turns() const {
    return has_exempt ? without_exempt : everyone;
  }
};

class Timetabler {
 public:
  explicit Timetabler(const SlicingPolicy& policy) : policy_(policy) {}

  // Gives each gang its home, if anything has changed. Returns whether one has changed its party.
  bool regroup(State& state);
  // Adds the guests and writes the timetable, if there has been a regrouping since the last time.
  void publish(const State& state);

  const Timetable& timetable() const { return timetable_; }
  const Lanes& lanes() const { return lanes_; }
  // The gangs of every party, as if none were exempt.
  const std::vector<std::vector<Apid>>& listing() const { return listing_; }

 private:
  unsigned lane_of(const State& state, const Application& app) const;
  PartyList group(Applications gangs, const PartyRules& rules) const;
  void add_guests(const State& state, unsigned lane, PartyList& parties) const;
  void write_gangs(const State& state);
  void write_lanes(const State& state);

  const SlicingPolicy& policy_;
  std::vector<unsigned> lane_by_partition_;
  std::vector<LaneSharing> sharing_;  // By lane.
  Lanes lanes_;
  bool published_ = false;
  std::vector<std::vector<Apid>> listing_;
  Timetable timetable_;
};

}  // namespace psched::gang
