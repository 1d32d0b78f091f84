#include <gmock/gmock.h>

#include "machines.h"
#include "psched/commands/apstat/alps_tables.h"

namespace psched::commands {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// One application on each side of a node's edge, one posted, and an unclaimed reservation.
gang::Snapshot alps_scene() {
  gang::Snapshot snapshot = machine_of(3, 4);
  launch(snapshot, 1, 0, 0, 3, 2);
  launch(snapshot, 2, 1, 2, 2);
  post(snapshot, 3, 8, "it needs 8 CPUs");
  reserve(snapshot, 9, 7, 2);
  snapshot.nodes[2].memory_reserved = 500 * kMiB;
  return snapshot;
}

TEST(Apstat, PlacedApplicationsHaveEightFields) {
  gang::Snapshot snapshot = alps_scene();
  snapshot.launched[1].commands[0].program = "my model";
  EXPECT_EQ(placed_table(snapshot, kNow),
            R"(Placed  Apid ResId      User   PEs Nodes    Age   State Command
           1   301       ann     3     2  0h04m     run ocean
           2   302       ann     2     1  0h04m     run my_model
)");
}

TEST(Apstat, OnlyAGangThatGetsNoTurnIsNotRunning) {
  gang::Snapshot snapshot = alps_scene();
  snapshot.parties.pop_back();
  EXPECT_THAT(placed_table(snapshot, kNow), HasSubstr("wait ocean"));
  snapshot.launched[1].state = gang::AppState::suspended;
  EXPECT_THAT(placed_table(snapshot, kNow), HasSubstr("susp ocean"));
}

TEST(Apstat, EmptyListsSaySo) {
  const gang::Snapshot snapshot = machine_of(1, 2);
  EXPECT_EQ(placed_table(snapshot, kNow) + placed_detail(snapshot),
            "No placed applications are present\n");
  EXPECT_EQ(pending_table(snapshot, kNow), "No pending applications are present\n");
  EXPECT_EQ(reservation_table(snapshot), "No resource reservations are present\n");
}

TEST(Apstat, PendingApplicationsSayWhy) {
  EXPECT_EQ(pending_table(alps_scene(), kNow), R"(Pending Apid      User   w:d:N    Age Command Why
           3       ann   8:1:0  0h04m climate it needs 8 CPUs
)");
}

TEST(Apstat, NodesShowPlacedAndConfirmedCpus) {
  gang::Snapshot snapshot = alps_scene();
  add_node(snapshot, 7, 0, kGiB);
  snapshot.nodes.back().attributes.state = gang::NodeState::admindown;
  EXPECT_EQ(node_table(snapshot), R"(  NID Arch St CPUs  PgSz     Avl    Conf  Placed  PEs Apids
    0  XT3 UP PPPP    4K 4194304  512000  512000    4 1,2
    1  XT3 UP PP-C    4K 4194304  128000  128000    1 1
    2  XT3 UP C---    4K 4194304  128000       0    0
    7  XT3 DN none    4K  262144       0       0    0
Compute node summary: up: 3 idle: 1 down: 1
)");
}

TEST(Apstat, ClaimsFollowTheirReservation) {
  gang::Snapshot snapshot = alps_scene();
  reserve(snapshot, 10, 10, 1).session.reset();
  EXPECT_THAT(reservation_table(snapshot), HasSubstr("1009 batch  XT3      2 0 1    500 conf\n"));
  snapshot.launched[1].resid = ResId{9};
  EXPECT_EQ(reservation_table(snapshot), R"(  ResId      ApId  From Arch    PEs N d Memory State
      9      1009 batch  XT3      2 0 1    500 conf,claim
A     9         2 batch  XT3      2 - -    500 conf,claim
     10      1010 batch  XT3      1 0 1    500 pending
    301         1 aprun  XT3      3 0 2    500 atomic,conf,claim
)");
}

TEST(Apstat, SchedulerStatus) {
  gang::Snapshot snapshot = machine_of(1, 2);
  snapshot.counters = {.placed = 267, .exited = 264, .confirmed = 268};
  EXPECT_THAT(scheduler_status(snapshot, kNow),
              testing::MatchesRegex("ALPS scheduler up for 12h40m. Build: psched 1.2.3\n"
                                    "Applications placed +267\n +exited +264\n"
                                    "Resources    confirmed +268\n"
                                    "Information last updated: ... May  . ..:..:21 2007\n"));
}

TEST(Apstat, DetailHasCommandsLimitsMovesAndPlaces) {
  gang::Snapshot snapshot = machine_of(3, 4);
  gang::AppStatus& app = launch(snapshot, 1, 0, 0, 3, 2);
  app.commands = {{"ocean", 2, 2, 0, 0}, {"land", 1, 2, 1, kGiB}};
  app.job = "5.sdb";
  app.domain = "BA";
  app.limits = {{"pmppmem", "1gb", "job 5.sdb"}};
  app.state = gang::AppState::migrating;
  app.local_share = 0.999;
  app.move = {{0, 1}, {1, 2}, kGiB, 4 * kGiB};
  EXPECT_EQ(placed_detail(snapshot), R"(
Application detail
Ap[0]: apid 1, pagg 77, resId 301, user ann,
      gid 100, account 0, time 0, normal
      Batch System ID = 5.sdb
      Number of commands 2, control network fanout 32
      Cmd[0]: ocean -n 2 -d 2 -N 0, memory 0MB, type XT3, nodes 1, cpus 4
      Cmd[1]: land -n 1 -d 2 -N 1, memory 1024MB, type XT3, nodes 1, cpus 2
      State migrating
      Domain BA, priority 0
      Limit pmppmem=1gb from job 5.sdb
      CPUs 0-5, in slices 1m30s, migrations 0
      Resident 300 MB, 99% local
      Moving from 0-1 to 1-2: 1 GB of 4 GB (25%)
      Placement list entries: 3
          PE 0, cmd 0, nid 0, CPU map 0x3 - PE 1, cmd 0, nid 0, CPU map 0xc
          PE 2, cmd 1, nid 1, CPU map 0x3
)");
}

TEST(Apstat, CpuMapsGoBeyond64Bits) {
  gang::Snapshot snapshot = machine_of(1, 128);
  launch(snapshot, 1, 0, 127, 1);
  EXPECT_THAT(placed_detail(snapshot), HasSubstr("CPU map 0x8" + std::string(31, '0') + "\n"));
}

TEST(Apstat, AReservationsNodesAreListedOnce) {
  gang::Snapshot snapshot = alps_scene();
  EXPECT_THAT(narrow_to(snapshot, {Apid{1009}, Apid{404}}), testing::ElementsAre(Apid{404}));
  EXPECT_THAT(placed_detail(snapshot), HasSubstr("Cmd[0]: BASIL -n 2"));
  EXPECT_THAT(placed_detail(snapshot), Not(ContainsRegex("nid [0-9]")));
  EXPECT_THAT(reservation_detail(snapshot),
              HasSubstr("PE 0, cmd 0, nid 1, CPU map 0x8 - PE 1, cmd 0, nid 2, CPU map 0x1\n"));
}

TEST(Apstat, NarrowsToUsersByNameOrNumber) {
  gang::Snapshot snapshot = shared_machine();
  UserList users;
  users.add("ann,8");
  narrow_to_users(snapshot, users);
  EXPECT_EQ(snapshot.launched.size() + snapshot.posted.size(), 2);
  narrow_to_users(snapshot, {{"7"}});
  EXPECT_EQ(snapshot.launched.at(0).user, "ann");
  EXPECT_TRUE(snapshot.posted.empty() && snapshot.outside.empty());
}

}  // namespace
}  // namespace psched::commands
