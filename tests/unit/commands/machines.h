// Made-up snapshots for the printers.
#pragma once

#include <algorithm>
#include <string>

#include "gang/api/snapshot.h"

namespace psched::commands {

using namespace std::chrono_literals;

inline constexpr Time kNow{13h};
inline constexpr WallTime kWallNow =
    std::chrono::sys_days(std::chrono::May / 2 / 2007) + 8h + 46min + 21s;

inline void add_node(gang::Snapshot& snapshot, Nid nid, unsigned cpus, Bytes memory) {
  unsigned first = 0;
  for (const gang::NodeStatus& node : snapshot.nodes) first += node.cores;
  gang::NodeStatus node{.nid = nid, .cores = cpus, .clock_mhz = 2400, .memory = memory};
  for (unsigned at = 0; at < cpus; ++at) node.cpus.push_back(first + at);
  snapshot.nodes.push_back(node);
}

inline gang::Snapshot machine_of(unsigned nodes, unsigned cpus_each) {
  gang::Snapshot snapshot{.version = "1.2.3",
                          .host = "pike",
                          .backend = "cgroup2",
                          .up_since = kNow - 12h - 40min,
                          .taken = kNow,
                          .taken_wall = kWallNow,
                          .slice = 200ms};
  for (Nid nid = 0; nid < nodes; ++nid) add_node(snapshot, nid, cpus_each, 16 * kGiB);
  return snapshot;
}

// PEs of `depth` CPUs each, from `first` on.
inline gang::Places places_from(const gang::Snapshot& snapshot, Cpu first, unsigned pes,
                                unsigned depth) {
  gang::Places places(pes);
  for (gang::Place& place : places) {
    for (const gang::NodeStatus& node : snapshot.nodes) {
      if (std::ranges::count(node.cpus, first) != 0) place.nid = node.nid;
    }
    while (place.cpus.size() < depth) place.cpus.push_back(first++);
  }
  return places;
}

inline gang::AppStatus application(unsigned apid, const std::string& program, unsigned pes,
                                   unsigned depth) {
  return {.apid = Apid{apid},
          .gid = 100,
          .user = "ann",
          .commands = {{program, pes, depth, 0, 500 * kMiB}},
          .domain = "IA",
          .session = 77,
          .resid = ResId{apid + 300},
          .posted = kNow - 4min};
}

// The first party is the one that runs.
inline gang::AppStatus& launch(gang::Snapshot& snapshot, unsigned apid, std::size_t party,
                               Cpu first, unsigned pes, unsigned depth = 1) {
  gang::AppStatus& app = snapshot.launched.emplace_back(application(apid, "ocean", pes, depth));
  app.state = party == 0 ? gang::AppState::running : gang::AppState::waiting;
  app.places = places_from(snapshot, first, pes, depth);
  app.started = app.posted;
  app.in_slices = 90s;
  app.resident = 300 * kMiB;
  for (const gang::Place& place : app.places) {
    std::ranges::find(snapshot.nodes, place.nid, &gang::NodeStatus::nid)->memory_charged +=
        500 * kMiB;
  }
  snapshot.parties.resize(std::max(snapshot.parties.size(), party + 1));
  snapshot.parties[party].push_back(app.apid);
  return app;
}

inline gang::AppStatus& post(gang::Snapshot& snapshot, unsigned apid, unsigned pes,
                             const std::string& reason) {
  gang::AppStatus& app = snapshot.posted.emplace_back(application(apid, "climate", pes, 1));
  app.reason = reason;
  return app;
}

inline gang::Reservation& reserve(gang::Snapshot& snapshot, unsigned id, Cpu first, unsigned pes) {
  return snapshot.reservations.emplace_back(
      gang::Reservation{.id = ResId{id},
                        .apid = Apid{id + 1000},
                        .user = "bob",
                        .job = "5.sdb",
                        .request = {{{.pes = pes, .memory_per_pe = 500 * kMiB}}},
                        .places = places_from(snapshot, first, pes, 1),
                        .session = 88});
}

// ann and bob share it; bob also bypasses aprun, and root has drained a node.
inline gang::Snapshot shared_machine() {
  gang::Snapshot snapshot = machine_of(2, 4);
  launch(snapshot, 1, 0, 0, 3).uid = 7;
  gang::AppStatus& waiting = post(snapshot, 2, 4, "");
  waiting.uid = 8;
  waiting.user = "bob";
  snapshot.nodes[1].attributes.state = gang::NodeState::admindown;
  snapshot.users = {{7, "ann", 2, 5400, 0.5, 0.75, 12.5}, {8, "bob", 1, 0, 1, 0.25, 0, 3}};
  snapshot.outside = {{4711, 8, "bob", "make\033", 1.5, true}};
  snapshot.nodes[1].drain = {"root", "bad memory", kWallNow + 3h};
  return snapshot;
}

// 512 CPUs with something of everything on them.
inline gang::Snapshot busy_machine(unsigned nodes) {
  gang::Snapshot snapshot = machine_of(nodes, 512 / nodes);
  launch(snapshot, 1, 0, 0, 16, 16);
  launch(snapshot, 2, 0, 256, 12, 11);
  launch(snapshot, 3, 0, 388, 4, 16);
  launch(snapshot, 4, 1, 0, 32, 16);
  launch(snapshot, 5, 2, 64, 8, 8);
  gang::AppStatus& moving = launch(snapshot, 6, 3, 128, 4, 16);
  snapshot.parties.pop_back();
  moving.state = gang::AppState::migrating;
  moving.move = {{2}, {7}, 3 * kGiB, 8 * kGiB};
  moving.local_share = 0.375;
  for (unsigned apid = 7; apid < 12; ++apid) {
    post(snapshot, apid, 512,
         "8 nodes, 2 fit, failed: 0 arch, 0 state, 0 role, 0 procs, 6 mem, 0 nodelist, 0 labels");
  }
  return snapshot;
}

}  // namespace psched::commands
