#include "psched/commands/common/snapshot_queries.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/commands/common/times.h"

namespace psched::commands {

std::string command_of(const gang::AppStatus& app) {
  std::string text;
  for (const gang::CommandStatus& command : app.commands) {
    text.append(text.empty() ? "" : " : ").append(command.program);
  }
  return text;
}

unsigned pes_of(const gang::AppStatus& app) {
  if (!app.places.empty()) return static_cast<unsigned>(app.places.size());
  unsigned pes = 0;
  for (const gang::CommandStatus& command : app.commands) pes += command.pes;
  return pes;
}

bool takes_turns(const gang::Snapshot& snapshot, Apid apid) {
  return std::ranges::any_of(snapshot.parties, [apid](const std::vector<Apid>& party) {
    return std::ranges::find(party, apid) != party.end();
  });
}

const gang::AppStatus* find_application(const gang::Snapshot& snapshot, Apid apid) {
  for (const auto* list : {&snapshot.launched, &snapshot.posted}) {
    const auto found = std::ranges::find(*list, apid, &gang::AppStatus::apid);
    if (found != list->end()) return &*found;
  }
  return nullptr;
}

std::optional<Duration> time_left(const gang::AppStatus& app) {
  if (!app.time_limit) return std::nullopt;
  return std::max(*app.time_limit - app.in_slices, Duration::zero());
}

std::string mode_of(const gang::Treatment& treatment) { return treatment.gang ? "gang" : "shared"; }

const gang::Reservation* reservation_of(const gang::Snapshot& snapshot,
                                        const gang::AppStatus& app) {
  const auto found = std::ranges::find(snapshot.reservations, app.resid, &gang::Reservation::id);
  return found == snapshot.reservations.end() ? nullptr : &*found;
}

std::string node_name(const gang::NodeStatus& node) {
  return node.name.empty() ? fmt::format("nid{:05}", node.nid) : node.name;
}

double outside_load_of(const gang::NodeStatus& node) {
  const std::vector<double>& loads = node.outside_load;
  if (loads.empty()) return 0;
  return std::accumulate(loads.begin(), loads.end(), 0.0) / static_cast<double>(loads.size());
}

std::string describe_drain(const gang::Drain& drain) {
  return printable(fmt::format("drained by {} on {}{}{}", drain.by, local_time(drain.when, "%F"),
                               drain.reason.empty() ? "" : ": ", drain.reason));
}

std::string describe_drain(const gang::NodeStatus& node) {
  return node.drain ? describe_drain(*node.drain) : "";
}

std::map<UserId, unsigned> launched_cpus(const gang::Snapshot& snapshot) {
  std::map<UserId, unsigned> cpus;
  for (const gang::AppStatus& app : snapshot.launched) {
    cpus[app.uid] += gang::cpus_of(app.places).size();
  }
  return cpus;
}

std::map<Nid, NodeUse> node_use(const gang::Snapshot& snapshot) {
  std::map<Nid, NodeUse> use;
  std::map<Cpu, NodeUse*> of_cpu;
  for (const gang::NodeStatus& node : snapshot.nodes) {
    NodeUse& entry = use[node.nid];
    for (const Cpu cpu : node.cpus) of_cpu[cpu] = &entry;
  }
  for (const gang::AppStatus& app : snapshot.launched) {
    for (const gang::Place& place : app.places) ++use[place.nid].pes;
    // A deep PE reaches beyond the node that it is counted on.
    for (const Cpu cpu : gang::cpus_of(app.places)) {
      NodeUse* node = of_cpu[cpu];
      if (node == nullptr) continue;
      node->cpus.insert(cpu);
      if (node->apids.empty() || node->apids.back() != app.apid) node->apids.push_back(app.apid);
    }
  }
  return use;
}

// Rounded down, so that 100% means all of it.
std::string percent(double share) { return fmt::format("{:.0f}%", std::floor(share * 100 + 1e-9)); }

double share_of(Bytes part, Bytes whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

std::string describe_move(const gang::MoveStatus& move) {
  return fmt::format("{} to {}: {} of {} ({})", format_ids(move.from), format_ids(move.to),
                     describe_size(move.moved), describe_size(move.total),
                     percent(share_of(move.moved, move.total)));
}

}  // namespace psched::commands
