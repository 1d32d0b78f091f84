// Keeps the timetable. A launch, an exit or a change to one gang is put into it at once, and leaves
// the other gangs as they are. Regrouping makes all the parties anew.
#pragma once

#include <set>
#include <vector>

#include "gang/api/timetable.h"
#include "gang/slicing/sharing.h"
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
  // Both take the gangs that have changed since the last call of either.
  void amend(const State& state, std::span<const Apid> changed);
  void regroup(State& state, std::span<const Apid> changed);

  const Timetable& timetable() const { return timetable_; }
  TimetableChanges take_changes();
  const Lanes& lanes() const { return lanes_; }
  // The gangs of every party at the last regrouping, as if none were exempt.
  const std::vector<std::vector<Apid>>& listing() const { return listing_; }

 private:
  unsigned lane_of(const State& state, const Application& app) const;
  void add_guests(const State& state, unsigned lane, PartyList& parties) const;
  void write_gangs(const State& state, std::span<const Apid> changed);
  void write_lanes(const State& state);
  void put(Timetable::Gang gang);
  void erase(Apid apid);
  void join_party(const Timetable::Gang& gang);
  void add_party(const Timetable::Gang& resident, Duration slice);
  void leave_parties(const Timetable::Gang& gang);

  std::vector<unsigned> lane_by_partition_;
  std::vector<LaneSharing> sharing_;  // By lane.
  Lanes lanes_;
  std::vector<std::vector<Apid>> listing_;
  Timetable timetable_;
  std::vector<std::vector<CpuClaims>> claims_;  // Of the timetable's parties, by lane.
  // Since take_changes().
  std::set<Apid> changed_;
  bool lanes_changed_ = false;
};

}  // namespace psched::gang
