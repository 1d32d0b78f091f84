#include "psched/commands/apstat/alps_tables.h"

#include <algorithm>
#include <set>

#include "config/spelling.h"
#include "psched/commands/common/snapshot_queries.h"
#include "psched/commands/common/table.h"
#include "psched/commands/common/times.h"

namespace psched::commands {
namespace {

std::string one_word(std::string text) {
  std::ranges::replace(text, ' ', '_');
  return text.empty() ? "-" : text;
}

gang::CommandStatus first_command(const gang::AppStatus& app) {
  return app.commands.empty() ? gang::CommandStatus{} : app.commands.front();
}

// To a script that polls, an application that takes turns is running.
const char* alps_state(const gang::Snapshot& snapshot, const gang::AppStatus& app) {
  if (app.state == gang::AppState::suspended) return "susp";
  if (app.state == gang::AppState::migrating) return "migr";
  return app.state == gang::AppState::running || takes_turns(snapshot, app.apid) ? "run" : "wait";
}

// A letter for each CPU: P has a PE, C is kept by a reservation, - is free.
std::string cpu_letters(const gang::NodeStatus& node, const CpuSet& placed, const CpuSet& kept) {
  std::string letters;
  for (const Cpu cpu : node.cpus) {
    const char unplaced = kept.contains(cpu) ? 'C' : '-';
    letters += placed.contains(cpu) ? 'P' : unplaced;
  }
  return letters.empty() ? "none" : letters;
}

std::string apid_list(const std::vector<Apid>& apids) {
  std::string text;
  for (const Apid apid : apids) text += fmt::format("{}{}", text.empty() ? "" : ",", apid);
  return text;
}

std::string reservation_state(const gang::Reservation& reservation, bool claimed) {
  if (reservation.promised_until) return "promised";
  return fmt::format("{}{}{}{}", reservation.session ? "conf" : "pending", claimed ? ",claim" : "",
                     reservation.switched_out ? ",suspended" : "",
                     reservation.released ? ",released" : "");
}

using Row = std::vector<std::string>;

Row batch_row(const gang::Reservation& reservation, bool claimed) {
  const std::vector<gang::Part>& parts = reservation.request.parts;
  const gang::Part part = parts.empty() ? gang::Part{} : parts.front();
  return {"",
          std::to_string(number(reservation.id)),
          std::to_string(number(reservation.apid)),
          "batch",
          std::string(kArchitecture),
          std::to_string(reservation.request.pes()),
          std::to_string(part.pes_per_node),
          std::to_string(part.depth),
          std::to_string(part.memory_per_pe / kMiB),
          reservation_state(reservation, claimed)};
}

// "A" marks an allocation against a batch reservation; any other application has its own.
Row application_row(const gang::AppStatus& app, bool claims) {
  const gang::CommandStatus command = first_command(app);
  return {claims ? "A" : "",
          std::to_string(number(app.resid)),
          std::to_string(number(app.apid)),
          claims ? "batch" : "aprun",
          std::string(kArchitecture),
          std::to_string(pes_of(app)),
          claims ? "-" : std::to_string(command.pes_per_node),
          claims ? "-" : std::to_string(command.depth),
          std::to_string(command.memory_per_pe / kMiB),
          claims ? "conf,claim" : "atomic,conf,claim"};
}

std::string booking_table(const gang::Snapshot& snapshot) {
  Table table({{"Advance"},
               {"ResId", Align::right},
               {"User", Align::right, 9},
               {"Start"},
               {"End"},
               {"Nodes"}});
  for (const gang::Booking& booking : snapshot.bookings) {
    table.add({"", std::to_string(number(booking.id)), one_word(booking.user),
               local_time(booking.start, "%FT%T"), local_time(booking.end, "%FT%T"),
               format_ids(booking.nodes)});
  }
  return table.empty() ? "" : "\n" + table.text();
}

}  // namespace

std::string placed_table(const gang::Snapshot& snapshot, Time now) {
  Table table({{"Placed"},
               {"Apid", Align::right, 5},
               {"ResId", Align::right},
               {"User", Align::right, 9},
               {"PEs", Align::right, 5},
               {"Nodes", Align::right},
               {"Age", Align::right, 6},
               {"State", Align::right, 7},
               {"Command"}});
  for (const gang::AppStatus& app : snapshot.launched) {
    table.add({"", std::to_string(number(app.apid)), std::to_string(number(app.resid)),
               one_word(app.user), std::to_string(pes_of(app)),
               std::to_string(gang::nodes_of(app.places).size()),
               alps_age(now - app.started.value_or(app.posted)), alps_state(snapshot, app),
               one_word(first_command(app).program)});
  }
  return table.empty() ? "No placed applications are present\n" : table.text();
}

// Not through Table: with thousands posted, copying the reasons about would take most of the time.
std::string pending_table(const gang::Snapshot& snapshot, Time now) {
  if (snapshot.posted.empty()) return "No pending applications are present\n";
  constexpr std::size_t kBesideReason = 80;
  std::size_t size = 0;
  for (const gang::AppStatus& app : snapshot.posted) size += kBesideReason + app.reason.size();
  std::string text = "Pending Apid      User   w:d:N    Age Command Why\n";
  text.reserve(size);
  for (const gang::AppStatus& app : snapshot.posted) {
    const gang::CommandStatus command = first_command(app);
    text += fmt::format("{:>12} {:>9} {:>7} {:>6} {:<7} ", number(app.apid), one_word(app.user),
                        fmt::format("{}:{}:{}", pes_of(app), command.depth, command.pes_per_node),
                        alps_age(now - app.posted), one_word(command.program));
    text.append(app.reason) += '\n';
  }
  return text;
}

std::string node_table(const gang::Snapshot& snapshot) {
  CpuSet kept;
  for (const gang::Reservation& reservation : snapshot.reservations) {
    kept |= gang::cpus_of(reservation.places);
  }
  Table table({{"NID", Align::right, 5},
               {"Arch", Align::right},
               {"St"},
               {"CPUs"},
               {"PgSz", Align::right, 5},
               {"Avl", Align::right, 7},
               {"Conf", Align::right, 7},
               {"Placed", Align::right, 7},
               {"PEs", Align::right, 4},
               {"Apids"}});
  const std::map<Nid, NodeUse> use = node_use(snapshot);
  for (const gang::NodeStatus& node : snapshot.nodes) {
    const NodeUse& used = use.at(node.nid);
    table.add({std::to_string(node.nid), std::string(kArchitecture),
               node.attributes.state == gang::NodeState::up ? "UP" : "DN",
               cpu_letters(node, used.cpus, kept), fmt::format("{}K", kPageSize / kKiB),
               std::to_string(node.memory / kPageSize),
               std::to_string((node.memory_reserved + node.memory_charged) / kPageSize),
               std::to_string(node.memory_charged / kPageSize), std::to_string(used.pes),
               apid_list(used.apids)});
  }
  return table.text() + node_summary(snapshot);
}

std::string node_summary(const gang::Snapshot& snapshot) {
  const std::map<Nid, NodeUse> use = node_use(snapshot);
  std::size_t up = 0;
  std::size_t idle = 0;
  for (const gang::NodeStatus& node : snapshot.nodes) {
    if (node.attributes.state != gang::NodeState::up) continue;
    ++up;
    if (use.at(node.nid).apids.empty()) ++idle;
  }
  const std::size_t down = snapshot.nodes.size() - up;
  return fmt::format("Compute node summary: up: {} idle: {}{}\n", up, idle,
                     down == 0 ? "" : fmt::format(" down: {}", down));
}

std::string reservation_table(const gang::Snapshot& snapshot) {
  std::multimap<ResId, Row> rows;
  for (const gang::Reservation& reservation : snapshot.reservations) {
    const bool claimed =
        std::ranges::count(snapshot.launched, reservation.id, &gang::AppStatus::resid) != 0;
    rows.emplace(reservation.id, batch_row(reservation, claimed));
  }
  for (const gang::AppStatus& app : snapshot.launched) {
    rows.emplace(app.resid, application_row(app, reservation_of(snapshot, app) != nullptr));
  }
  Table table({{"", Align::left, 1},
               {"ResId", Align::right},
               {"ApId", Align::right, 9},
               {"From", Align::right},
               {"Arch", Align::right},
               {"PEs", Align::right, 6},
               {"N", Align::right},
               {"d", Align::right},
               {"Memory", Align::right},
               {"State"}});
  for (auto& [id, row] : rows) table.add(std::move(row));
  return (table.empty() ? "No resource reservations are present\n" : table.text()) +
         booking_table(snapshot);
}

std::string scheduler_status(const gang::Snapshot& snapshot, Time now) {
  const gang::Counters& counters = snapshot.counters;
  return fmt::format(
      "ALPS scheduler up for {}. Build: psched {}\n"
      "Applications placed    {:>9}\n"
      "             exited    {:>9}\n"
      "Resources    confirmed {:>9}\n"
      "Information last updated: {}\n",
      alps_age(now - snapshot.up_since), snapshot.version, counters.placed, counters.exited,
      counters.confirmed, local_time(snapshot.taken_wall, "%a %b %e %T %Y"));
}

std::vector<Apid> narrow_to(gang::Snapshot& snapshot, const std::vector<Apid>& apids) {
  const std::set<Apid> wanted(apids.begin(), apids.end());
  std::set<Apid> missing = wanted;
  std::set<ResId> claimed;
  for (std::vector<gang::AppStatus>* list : {&snapshot.posted, &snapshot.launched}) {
    std::erase_if(*list, [&](const gang::AppStatus& app) { return !wanted.contains(app.apid); });
    for (const gang::AppStatus& app : *list) {
      missing.erase(app.apid);
      claimed.insert(app.resid);
    }
  }
  std::erase_if(snapshot.reservations, [&](const gang::Reservation& reservation) {
    missing.erase(reservation.apid);
    return !wanted.contains(reservation.apid) && !claimed.contains(reservation.id);
  });
  snapshot.bookings.clear();
  return {missing.begin(), missing.end()};
}

void narrow_to_users(gang::Snapshot& snapshot, const UserList& users) {
  const auto anothers = [&](const auto& owned) { return !users.has(owned.uid, owned.user); };
  std::erase_if(snapshot.posted, anothers);
  std::erase_if(snapshot.launched, anothers);
  std::erase_if(snapshot.reservations, anothers);
  std::erase_if(snapshot.bookings, anothers);
  std::erase_if(snapshot.users, anothers);
  std::erase_if(snapshot.outside, anothers);
}

}  // namespace psched::commands
