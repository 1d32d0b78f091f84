#include "rig.h"

#include <utility>

namespace psched::gang {
namespace {

Request timed(unsigned pes, int time) { return wide(pes, {.time = seconds(time)}); }

TEST(Backfill, OnlyWhatEndsBeforeTheFirstCouldStart) {
  Rig rig(uniform(1, 2), {kSpaceSharing});
  const Apid running = rig.post(timed(1, 6000));
  const Apid whole = rig.post(wide(2));
  const Apid too_long = rig.post(timed(1, 6001));
  EXPECT_FALSE(rig.launched(too_long));
  EXPECT_THAT(rig->reason(too_long), HasSubstr(fmt::format("kept for application {}", whole)));
  const Apid brief = rig.post(timed(1, 3600));
  EXPECT_TRUE(rig.launched(brief));

  rig->report_time(running, seconds(3600));
  rig.exit(brief);
  EXPECT_FALSE(rig.launched(rig.post(timed(1, 3600))));
  rig.exit(running);
  EXPECT_TRUE(rig.launched(whole));
}

TEST(Backfill, WithoutTimesOnlyAFewOvertakeAWideApplication) {
  Rig rig(uniform(1, 2), {kSpaceSharing});
  Apid older = rig.post(wide(1));
  const Apid whole = rig.post(wide(2));
  int overtakes = 0;
  for (UserId uid = 2; !rig.launched(whole) && overtakes < 100; ++uid) {
    rig.wait(seconds(1));
    const Apid newer = rig.post(wide(1), uid);
    overtakes += rig.launched(newer) ? 1 : 0;
    rig.exit(std::exchange(older, newer));
  }
  EXPECT_GE(overtakes, Settings::kUsualOvertakes);
  EXPECT_LE(overtakes, 2 * Settings::kUsualOvertakes);
}

TEST(Backfill, AnEarmarkStaysWhereItIsUntilRoomComesFree) {
  Rig rig(uniform(1, 3), {kSpaceSharing});
  rig.post(wide(1));
  rig.post(wide(1));
  const Apid last = rig.post(wide(1));
  rig.post(wide(2));
  const CpuSet kept = rig->state().earmarks()[0].cpus;
  ASSERT_FALSE(kept.intersects(rig.cpus(last)));
  rig->report_time(last, minutes(9));
  rig.post(wide(3));
  EXPECT_EQ(rig->state().earmarks()[0].cpus, kept);
}

TEST(Backfill, WhatWaitsForADrainedNodeHoldsNobodyUp) {
  Rig rig(uniform(2, 1), {kSpaceSharing, "/Gang/Overtakes=0"});
  rig->set_node_attributes(1, {.state = NodeState::admindown});
  const Apid whole = rig.post(wide(2));
  EXPECT_TRUE(rig.launched(rig.post(wide(1))));
  EXPECT_THAT(rig->reason(whole), HasSubstr("1 state"));
  EXPECT_EQ(rig->capacity().backlog, 0);
}

TEST(TimeLimit, CountsTimeInSlices) {
  Rig rig(uniform(1, 1));
  const Apid apid = rig.post(timed(1, 10));
  EXPECT_EQ(rig->next_decision(), rig.now + seconds(10));
  rig->report_time(apid, seconds(4));
  rig.wait(seconds(10));
  EXPECT_THAT(rig.take<Terminate>(), IsEmpty());
  rig->report_time(apid, seconds(10));
  rig.wait(seconds(6));
  rig.wait(seconds(1));
  const auto ends = rig.take<Terminate>();
  ASSERT_THAT(ends, SizeIs(1));
  EXPECT_THAT(ends[0].reason, HasSubstr("--time of 10s"));
  EXPECT_EQ(rig->next_decision(), std::nullopt);
}

TEST(Priority, PreemptsAndTheVictimGetsItsPlaceBack) {
  Rig rig(uniform(1, 2), {kSpaceSharing});
  const Apid victim = rig.post(wide(2));
  const Apid queued = rig.post(wide(1));
  const Apid urgent = rig.post(wide(1, {.priority = 1}));
  EXPECT_EQ(rig.share(urgent), 1);
  EXPECT_EQ(rig.share(victim), 0);
  EXPECT_THAT(rig->reason(victim), HasSubstr("preempted"));
  rig.exit(urgent);
  EXPECT_EQ(rig.share(victim), 1);
  EXPECT_FALSE(rig.launched(queued));
  rig->prioritize(queued, 5);
  rig.decide();
  EXPECT_EQ(rig.share(queued), 1);
}

TEST(FairAdmission, OneUserCannotHoldEverySlotAgainstAnother) {
  Rig rig(uniform(1, 2));
  for (int count = 0; count < 10; ++count) rig.post(wide(2), 1);
  EXPECT_NEAR(rig.share(rig.post(wide(2), 2)), 0.5, 1e-3);
  EXPECT_THAT(rig->parties(), SizeIs(4));
}

TEST(Prime, RunsUnslicedWhileThoseOnItsCpusMoveOrWait) {
  Rig rig(uniform(2, 1));
  const Apid prime = rig.post(on({0}));
  const Apid tied = rig.post(on({0}));
  rig.post(on({1}));
  rig.post(on({1}));
  rig.post(on({1}));
  const Apid free = rig.post(wide(1));
  rig.set("/Migrate/Enabled=false");
  rig->prime(prime, true);
  rig.balance();
  EXPECT_EQ(rig.share(prime), 1);
  EXPECT_EQ(rig.nodes(free), NodeSet{1});
  EXPECT_THAT(rig->reason(tied), HasSubstr("prime application"));
  EXPECT_FALSE(rig.launched(rig.post(on({0}))));
  EXPECT_THROW(rig->prime(tied, true), Error);
  rig.exit(prime);
  EXPECT_EQ(rig.share(tied), 0.5);
}

TEST(Roles, KeepBatchAndInteractiveWorkApart) {
  Rig rig(uniform(2, 1));
  rig->set_node_attributes(0, {.role = NodeRole::batch});
  rig->set_node_attributes(1, {.role = NodeRole::batch});
  const Apid interactive = rig.post(wide(1));
  EXPECT_THAT(
      rig->reason(interactive),
      HasSubstr(
          "2 total, 0 fit, failed: 0 arch, 0 state, 2 role, 0 procs, 0 mem, 0 nodelist, 0 labels"));
  Posting batch = rig.posting(wide(2));
  batch.batch = true;
  EXPECT_TRUE(rig.launched(rig.post(batch)));
  rig->set_node_attributes(1, {.role = NodeRole::interactive});
  rig.decide();
  EXPECT_EQ(rig.nodes(interactive), NodeSet{1});
}

TEST(Bookings, GiveNodesToOneUserForATime) {
  Rig rig(uniform(1, 2), {kSpaceSharing});
  const Apid stranger = rig.post(wide(2), 2);
  rig->book(ResId{1}, 1, {0}, rig.now + seconds(10), rig.now + seconds(20));
  EXPECT_THROW(rig->book(ResId{2}, 3, {0}, rig.now, rig.now + seconds(11)), Error);
  const Apid owner = rig.post(wide(2), 1);
  EXPECT_EQ(rig->next_decision(), rig.now + seconds(10));
  rig.wait(seconds(10));
  EXPECT_EQ(rig.share(owner), 1);
  rig.exit(owner);
  EXPECT_THAT(rig->reason(stranger), HasSubstr("booked"));
  rig.wait(seconds(10));
  EXPECT_EQ(rig.share(stranger), 1);
}

TEST(Holds, KeepAnApplicationPostedForTheCallersReason) {
  Rig rig(uniform(1, 1));
  const Posting held = rig.posting(wide(1));
  rig->post(held);
  rig->hold(held.apid, "its job's limit");
  rig.decide();
  EXPECT_EQ(rig->reason(held.apid), "its job's limit");
  rig->hold(held.apid, std::nullopt);
  rig.decide();
  EXPECT_TRUE(rig.launched(held.apid));
}

TEST(Reservations, AreSharedByTheirPostingsAndNobodyElse) {
  Rig rig(uniform(2, 2), {kSpaceSharing});
  const ResId id{7};
  const CpuSet kept =
      cpus_of(rig->reserve(id, rig.posting(one({.pes = 3, .memory_per_pe = kGiB}))));
  const auto inside = [&](const Request& request) {
    Posting posting = rig.posting(request);
    posting.reservation = id;
    return posting;
  };
  EXPECT_THROW(rig->reserve(ResId{8}, rig.posting(wide(2))), Error);
  EXPECT_THAT(rig->assess(inside(wide(4))).reason, HasSubstr("reservation 7 has 3"));
  EXPECT_EQ(rig->assess(inside(one({.memory_per_pe = 4 * kGiB}))).fit, Fit::never);
  EXPECT_EQ(rig->nodes()[0].memory_reserved + rig->nodes()[1].memory_reserved, 3 * kGiB);

  const Apid first = rig.post(inside(wide(2)));
  const Apid second = rig.post(inside(wide(2)));
  EXPECT_TRUE(kept.includes(rig.cpus(first)));
  EXPECT_THAT(rig->reason(second), HasSubstr("reservation 7"));
  EXPECT_THROW(rig->release(id), Error);
  rig.exit(first);
  EXPECT_TRUE(rig.launched(second));

  const Apid outsider = rig.post(wide(2));
  rig.exit(second);
  EXPECT_FALSE(rig.launched(outsider));
  rig->release(id);
  rig.decide();
  EXPECT_TRUE(rig.launched(outsider));
  EXPECT_THROW(rig->release(id), Error);
}

}  // namespace
}  // namespace psched::gang
