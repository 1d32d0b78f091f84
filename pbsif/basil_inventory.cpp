// The answer to QUERY INVENTORY. Clients refuse an attribute that their version lacks, and die
// without one that it has, so each is written for exactly the versions that have it.
#include <algorithm>
#include <map>

#include "config/hash.h"
#include "pbsif/basil_xml.h"

namespace psched::pbsif {
namespace {

constexpr Bytes kPageBytes = 4 * kKiB;

// A reservation as ALPS has them: a batch job's, or the one that a plain aprun makes for itself.
struct AlpsReservation {
  gang::Reservation reservation;
  std::vector<const gang::AppStatus*> applications;
};

struct Allocations {
  std::map<Cpu, std::vector<ResId>> cpus;
  std::map<Nid, std::map<ResId, Bytes>> memory;
};

std::uint64_t unix_seconds(WallTime when) {
  return std::chrono::floor<std::chrono::seconds>(when.time_since_epoch()).count();
}

gang::Reservation own_reservation(const gang::Snapshot& snapshot, const gang::AppStatus& app) {
  gang::Reservation own{.id = app.resid,
                        .user = app.user,
                        .job = app.job,
                        .places = app.places,
                        .made = snapshot.wall_time(app.posted)};
  for (const gang::CommandStatus& command : app.commands) {
    own.request.parts.push_back({.pes = command.pes, .memory_per_pe = command.memory_per_pe});
  }
  return own;
}

std::map<ResId, AlpsReservation> alps_reservations(const gang::Snapshot& snapshot) {
  std::map<ResId, AlpsReservation> by_id;
  for (const gang::Reservation& each : snapshot.reservations) by_id[each.id].reservation = each;
  for (const gang::AppStatus& app : snapshot.launched) {
    const auto [entry, is_new] = by_id.try_emplace(app.resid);
    if (is_new) entry->second.reservation = own_reservation(snapshot, app);
    entry->second.applications.push_back(&app);
  }
  return by_id;
}

Allocations allocations_of(const std::map<ResId, AlpsReservation>& by_id) {
  Allocations allocations;
  for (const auto& [id, entry] : by_id) {
    const gang::Places& places = entry.reservation.places;
    for (const Cpu cpu : gang::cpus_of(places)) allocations.cpus[cpu].push_back(id);
    std::size_t pe = 0;
    for (const gang::Part& part : entry.reservation.request.parts) {
      for (const std::size_t end = std::min(pe + part.pes, places.size()); pe < end; ++pe) {
        if (part.memory_per_pe > 0) allocations.memory[places[pe].nid][id] += part.memory_per_pe;
      }
    }
  }
  return allocations;
}

void add_contents(Element parent, const gang::NodeStatus& node, Allocations& allocations) {
  Element processors = parent.add("ProcessorArray");
  for (std::size_t ordinal = 0; ordinal < node.cpus.size(); ++ordinal) {
    // The one architecture that every client knows.
    Element processor = processors.add("Processor").set("ordinal", ordinal);
    processor.set("architecture", "x86_64").set("clock_mhz", node.clock_mhz);
    for (const ResId id : allocations.cpus[node.cpus[ordinal]]) {
      processor.add("ProcessorAllocation").set("reservation_id", id);
    }
  }

  Element memories = parent.add("MemoryArray");
  if (node.memory >= kPageBytes) {
    Element memory = memories.add("Memory").set("type", "OS");
    memory.set("page_size_kb", kPageBytes / kKiB).set("page_count", node.memory / kPageBytes);
    for (const auto& [id, bytes] : allocations.memory[node.nid]) {
      const std::uint64_t pages = (bytes + kPageBytes - 1) / kPageBytes;
      memory.add("MemoryAllocation").set("reservation_id", id).set("page_count", pages);
    }
  }

  Element labels = parent.add("LabelArray");
  for (const std::string& label : node.attributes.labels) {
    if (label.empty()) continue;
    labels.add("Label").set("name", label).set("type", "HARD").set("disposition", "ATTRACT");
  }
}

void add_node(Element nodes, Basil version, const gang::NodeStatus& node,
              Allocations& allocations) {
  const bool interactive = node.attributes.role == gang::NodeRole::interactive;
  Element element = nodes.add("Node").set("node_id", node.nid);
  element.set("name", node.name.empty() ? fmt::format("nid{:05}", node.nid) : node.name)
      .set("architecture", "XT")
      .set("role", interactive ? "INTERACTIVE" : "BATCH")
      .set("state", node.attributes.state == gang::NodeState::up ? "UP" : "ADMIN");
  if (version >= Basil::v1_1) {
    element.set("router_id", node.nid);
    element = element.add("SegmentArray").add("Segment").set("ordinal", "0");
  }
  add_contents(element, node, allocations);
}

// Clients only ask whether it differs from the last one.
std::uint64_t change_count(const gang::Snapshot& snapshot) {
  std::string all;
  for (const gang::NodeStatus& node : snapshot.nodes) {
    all += fmt::format("{} {} {} {}", node.nid, node.cpus.size(), name_of(node.attributes.state),
                       name_of(node.attributes.role));
    for (const std::string& label : node.attributes.labels) all += label + '\n';
  }
  return stable_hash(all) % 0x7fffffff;
}

void add_application(Element applications, const gang::Snapshot& snapshot,
                     const gang::AppStatus& app) {
  Element application = applications.add("Application").set("application_id", number(app.apid));
  application.set("user_id", app.uid).set("group_id", app.gid);
  application.set("time_stamp", unix_seconds(snapshot.wall_time(app.posted)));
  Element commands = application.add("CommandArray");
  for (const gang::CommandStatus& command : app.commands) {
    commands.add("Command")
        .set("width", command.pes)
        .set("depth", command.depth)
        .set("nppn", command.pes_per_node)
        .set("memory", command.memory_per_pe / kMiB)
        .set("architecture", "XT")
        .set("cmd", command.program);
  }
}

void add_reservation(Element reservations, Basil version, const gang::Snapshot& snapshot,
                     const AlpsReservation& entry) {
  const gang::Reservation& reservation = entry.reservation;
  Element element = reservations.add("Reservation").set("reservation_id", reservation.id);
  element.set("user_name", reservation.user)
      .set("account_name", reservation.account.empty() ? "DEFAULT" : reservation.account);
  if (version == Basil::v1_0) return;
  element.set("time_stamp", unix_seconds(reservation.made))
      .set("batch_id", reservation.job.empty() ? "UNKNOWN" : reservation.job)
      .set("reservation_mode", reservation.request.exclusive ? "EXCLUSIVE" : "SHARED")
      .set("gpc_mode", "NONE");
  if (entry.applications.empty()) return;
  const Element applications = element.add("ApplicationArray");
  for (const auto* app : entry.applications) add_application(applications, snapshot, *app);
}

}  // namespace

void add_inventory(Element data, Basil version, const gang::Snapshot& snapshot) {
  Element inventory = data.add("Inventory");
  if (version >= Basil::v1_1) {
    inventory.set("timestamp", unix_seconds(snapshot.taken_wall)).set("mpp_host", snapshot.host);
  }
  const std::map<ResId, AlpsReservation> by_id = alps_reservations(snapshot);
  Allocations allocations = allocations_of(by_id);

  Element nodes = inventory.add("NodeArray");
  if (version >= Basil::v1_2) nodes.set("changecount", change_count(snapshot));
  for (const gang::NodeStatus& node : snapshot.nodes) {
    if (!node.cpus.empty()) add_node(nodes, version, node, allocations);
  }
  const Element reservations = inventory.add("ReservationArray");
  for (const auto& [id, entry] : by_id) {
    add_reservation(reservations, version, snapshot, entry);
  }
}

}  // namespace psched::pbsif
