// What the scheduler hands to whoever cuts the slices: who runs together, and for how long.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/id_set.h"
#include "config/units.h"

namespace psched::gang {

// A gang whose party could have the next turn.
struct Contender {
  Apid apid{};
  std::uint64_t last_turn =
      0;  // Higher if it came later. A new gang counts as having just had one.
};

// The next turn goes to the party of the gang that no other goes before.
using TurnOrder = bool (*)(const Contender& left, const Contender& right);

inline bool longest_waiting_first(const Contender& left, const Contender& right) {
  return left.last_turn < right.last_turn;
}

struct Timetable {
  struct Gang {
    Apid apid{};
    UserId uid = 0;
    CpuSet cpus;
    std::optional<std::uint64_t> spanning_job;
    // It stays thawed, in no party, while others use its CPUs.
    bool asleep = false;
    // Its sleep would matter: another gang has one of its CPUs, or is stopped for lack of memory.
    bool contended = false;
    unsigned lane = 0;

    bool operator==(const Gang&) const = default;
  };
  struct Party {
    std::vector<Apid> gangs;  // No two share a CPU.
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
    Duration slice{};  // The partition's; shares make some parties' shorter.
    TurnOrder goes_before = longest_waiting_first;

    bool operator==(const Lane&) const = default;
  };

  // Every launched gang, by apid. One that is awake and in no party stays frozen.
  std::vector<Gang> gangs;
  std::vector<Lane> lanes;

  bool operator==(const Timetable&) const = default;
};

}  // namespace psched::gang
