// What the scheduler hands to whoever cuts the slices: who runs together, and for how long.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/id_set.h"
#include "config/units.h"

namespace psched::gang {

// A gang that is filling is thawed out of turn, and gets only the time that the others leave.
enum class Mode : unsigned char { frozen, filling, running };

// Of a gang that keeps one CPU busy and has a full share.
inline constexpr unsigned kUsualWeight = 100;

struct Timetable {
  struct Gang {
    Apid apid{};
    UserId uid = 0;
    CpuSet cpus;
    std::optional<std::uint64_t> spanning_job;
    unsigned lane = 0;

    bool has_party = false;
    // It takes no turns, but stays thawed, in no party, while others use its CPUs.
    bool exempt = false;
    bool asleep = false;  // That is why it is exempt.
    // It waits for others of its owner's, and meanwhile runs as a guest, a filler or on a token.
    bool deferred = false;
    // It may run while other independent gangs have its CPUs. They divide the time by weight.
    bool independent = false;
    unsigned weight = kUsualWeight;
    double demand = 1;  // The part of the time for which it wants those CPUs.
    // If there are any: more CPUs than its own, on which the kernel may run it meanwhile.
    CpuSet pool;

    // Out of turn it may stay thawed, for the time that the others leave.
    bool may_fill = false;
    bool busy = false;  // In its turn it leaves none.
    bool slow_to_freeze = false;

    // Another gang has one of its CPUs.
    bool crowded = false;
    // Its sleep would matter: it takes turns with that one.
    bool contended = false;

    bool operator==(const Gang&) const = default;
  };
  struct Party {
    std::vector<Apid> gangs;  // Only independent ones share a CPU.
    Duration slice{};
    // This many of `gangs`, the first, have this party as their own. The rest are guests, which
    // fill CPUs that would be idle.
    unsigned residents = 0;

    bool operator==(const Party&) const = default;
  };
  // The parties of one partition, which take turns.
  struct Lane {
    std::vector<Party> parties;
    std::string name;
    Duration slice{};  // As set or tuned; shares make the parties' differ from it.
    bool tuned = false;
    // What time out of turn is reckoned in, if it is longer than the slice.
    Duration untuned_slice{};

    bool operator==(const Lane&) const = default;
  };

  // Every launched gang, by apid. One that is in no party, and not exempt, stays frozen.
  std::vector<Gang> gangs;
  std::vector<Lane> lanes;

  const Gang* find(Apid apid) const {
    const auto found = std::ranges::lower_bound(gangs, apid, {}, &Gang::apid);
    return found == gangs.end() || found->apid != apid ? nullptr : &*found;
  }
  bool operator==(const Timetable&) const = default;

  // Adds the gang, or replaces the one with its apid.
  void put(Gang gang);
  void erase(Apid apid);
};

// What has become otherwise in a timetable.
struct TimetableChanges {
  std::vector<Timetable::Gang> gangs;  // New or changed.
  std::vector<Apid> gone;
  std::optional<std::vector<Timetable::Lane>> lanes;

  bool empty() const { return gangs.empty() && gone.empty() && !lanes; }
  void apply_to(Timetable& timetable) const;
};

// The processes outside psched, as one more gang. It sorts after every application.
inline constexpr Apid kOutsideGang{UINT64_MAX};

struct OutsideTurn {
  unsigned lane = 0;
  CpuSet cpus;      // The gangs on these wait meanwhile.
  double part = 0;  // Of the time.
  bool operator==(const OutsideTurn&) const = default;
};

// Returns its entry, and gives it a party in `lanes`. With no `turn` it always runs.
Timetable::Gang add_outside_gang(const Timetable& timetable, const std::optional<OutsideTurn>& turn,
                                 std::vector<Timetable::Lane>& lanes);

}  // namespace psched::gang
