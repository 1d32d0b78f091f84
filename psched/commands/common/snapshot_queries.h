// What several displays work out from a snapshot.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "gang/api/snapshot.h"

namespace psched::commands {

// ALPS counts memory in pages of this size.
inline constexpr Bytes kPageSize = 4 * kKiB;

// "a.out", or "ocean : land" for several programs.
std::string command_of(const gang::AppStatus& app);
// Those that it works with once it is launched; until then, those that it asks for.
unsigned pes_of(const gang::AppStatus& app);
bool takes_turns(const gang::Snapshot& snapshot, Apid apid);
// Among the posted and the launched; null if it is neither.
const gang::AppStatus* find_application(const gang::Snapshot& snapshot, Apid apid);
// Of its --time.
std::optional<Duration> time_left(const gang::AppStatus& app);
// "gang" or "shared".
std::string mode_of(const gang::Treatment& treatment);
// The reservation that it claims from, or null.
const gang::Reservation* reservation_of(const gang::Snapshot& snapshot, const gang::AppStatus& app);

// ALPS's "nid00044" for a node that has no name of its own.
std::string node_name(const gang::NodeStatus& node);
// The mean over its CPUs, from 0 to 1.
double outside_load_of(const gang::NodeStatus& node);

// "drained by root on 2007-05-02: bad memory", or empty.
std::string describe_drain(const gang::Drain& drain);
std::string describe_drain(const gang::NodeStatus& node);

// The CPUs of each user's launched applications, summed. One that has none has no entry.
std::map<UserId, unsigned> launched_cpus(const gang::Snapshot& snapshot);

// What is launched on one node.
struct NodeUse {
  CpuSet cpus;
  unsigned pes = 0;
  std::vector<Apid> apids;
};
// With an entry for every node.
std::map<Nid, NodeUse> node_use(const gang::Snapshot& snapshot);

// "37%", from a share between 0 and 1.
std::string percent(double share);
double share_of(Bytes part, Bytes whole);
// "0-3 to 4-7: 1.5 GB of 4 GB (37%)"
std::string describe_move(const gang::MoveStatus& move);

}  // namespace psched::commands
