// With no parameter set, only memory makes an application wait. What it can expect meanwhile.
#include "rig.h"

namespace psched::gang {
namespace {

using testing::Optional;

Request taking(Bytes memory, unsigned pes = 1, std::optional<Duration> time = {}) {
  return one({.pes = pes, .memory_per_pe = memory / pes}, {.time = time});
}

Rig machine_of_64_gb() {
  Rig rig(uniform(1, 4, 64 * kGiB + kMiB), kUntouched);
  rig.set("/Place/ReserveMb=1");
  return rig;
}

TEST(KeptMemory, IsForOtherUsersAndSmallApplications) {
  Rig rig = machine_of_64_gb();
  rig.post(taking(56 * kGiB, 4));
  const Apid large = rig.post(taking(6 * kGiB));
  EXPECT_THAT(rig->reason(large), HasSubstr("4 GB is kept for small applications"));
  EXPECT_TRUE(rig.launched(rig.post(taking(kGiB / 2))));
  EXPECT_TRUE(rig.launched(rig.post(taking(kGiB * 3 / 2), 2)));
}

TEST(KeptMemory, NeverLeavesACpuIdle) {
  Rig rig = machine_of_64_gb();
  for (int count = 0; count < 4; ++count) EXPECT_TRUE(rig.launched(rig.post(taking(16 * kGiB))));
}

TEST(WaitingForMemory, LetsThoseAheadThatEndInTime) {
  Rig rig = machine_of_64_gb();
  rig.post(taking(40 * kGiB, 1, hours(2)));
  const Apid first = rig.post(taking(60 * kGiB), 2);
  EXPECT_THAT(rig->estimates().at(first).start, Optional(rig.now + hours(2)));
  EXPECT_FALSE(rig.launched(rig.post(taking(10 * kGiB, 1, hours(3)), 3)));
  EXPECT_TRUE(rig.launched(rig.post(taking(10 * kGiB, 1, hours(1)), 4)));
  // There is room for this beside the first, however long it runs.
  EXPECT_TRUE(rig.launched(rig.post(taking(2 * kGiB), 5)));
}

TEST(WaitingForMemory, CostsNoSearchHoweverLongTheList) {
  Rig rig(uniform(64, 64), kUntouched);
  rig.post(taking(900 * kGiB, 4096));
  for (unsigned pes = 1000; pes < 1200; ++pes) rig.post(taking(500 * kGiB, pes));
  // A pass that has used up its searches asks for another at once.
  rig->exit(rig.post(taking(kGiB)));
  rig->decide(rig.now);
  EXPECT_NE(rig->next_decision(), rig.now);
}

// Returns how many of a stream of one-minute applications go ahead of one that needs everything.
int overtakers(Rig& rig) {
  Apid running = rig.post(taking(10 * kGiB), 1);
  const Apid whole = rig.post(taking(64 * kGiB), 2);
  int count = 0;
  for (; !rig.launched(whole) && count < 10'000; ++count) {
    rig.run(minutes(1));
    const Apid next = rig.post(taking(10 * kGiB), 3);
    rig.exit(std::exchange(running, next));
  }
  return count - 1;
}

TEST(WaitingForMemory, IsOvertakenBlindlyOnlyForAWhile) {
  Rig rig = machine_of_64_gb();
  EXPECT_NEAR(overtakers(rig), 256, 2);
}

TEST(WaitingForMemory, IsOvertakenAsOftenAsASiteHasSet) {
  Rig rig = machine_of_64_gb();
  rig.set("/Gang/Overtakes=4");
  EXPECT_EQ(overtakers(rig), 4);
}

TEST(Estimates, FollowThePresentShare) {
  Rig rig(uniform(1, 2), kUntouched);
  const Apid timed = rig.post(wide(2, {.time = hours(1)}), 1);
  EXPECT_THAT(rig->estimates().at(timed).finish, Optional(rig.now + hours(1)));
  EXPECT_FALSE(rig->estimates().at(timed).start);
  rig.run(minutes(20));
  const Apid endless = rig.post(wide(2), 2);
  EXPECT_THAT(rig->estimates().at(timed).finish, Optional(rig.now + minutes(80)));
  EXPECT_FALSE(rig->estimates().contains(endless));
}

TEST(Estimates, AddUpTheWorkAheadAndStopAtOneWithoutATime) {
  Rig rig(uniform(1, 2), {kSpaceSharing});
  rig.post(wide(2, {.time = hours(1)}));
  const Apid second = rig.post(wide(2, {.time = hours(2)}));
  const Apid endless = rig.post(wide(2));
  const Apid last = rig.post(wide(2, {.time = hours(1)}));
  EXPECT_THAT(rig->estimates().at(second).start, Optional(rig.now + hours(1)));
  EXPECT_THAT(rig->estimates().at(second).finish, Optional(rig.now + hours(3)));
  EXPECT_THAT(rig->explain_wait(second).second, HasSubstr("estimated start in 1h, finish in 3h"));
  EXPECT_THAT(rig->estimates().at(endless).start, Optional(rig.now + hours(3)));
  EXPECT_FALSE(rig->estimates().at(endless).finish);
  EXPECT_FALSE(rig->estimates().contains(last));
}

TEST(Estimates, SayWhenADeferredGangGoesOn) {
  Rig rig(uniform(1, 2), kUntouched);
  const Apid old = rig.post(wide(2, {.time = hours(3)}));
  rig.run(hours(2));
  rig.post(wide(2, {.time = minutes(5)}));
  EXPECT_THAT(rig->estimates().at(old).start, Optional(rig.now + minutes(5)));
  EXPECT_THAT(rig->estimates().at(old).finish, Optional(rig.now + minutes(65)));
}

TEST(Bookings, KeepOffAnApplicationThatReachesIntoThemWhereThereIsRoomElsewhere) {
  Rig rig(uniform(2, 2), kUntouched);
  const NodeSet usual = nodes_of(rig.assess(wide(2)).places);
  rig->book(ResId{1}, 9, usual, rig.now + hours(1), rig.now + hours(2));
  rig.decide();
  EXPECT_EQ(nodes_of(rig.assess(wide(2, {.time = minutes(30)})).places), usual);
  const Request reaching = wide(2, {.time = minutes(90)});
  EXPECT_EQ(nodes_of(rig->assess(rig.posting(reaching, 9)).places), usual);
  EXPECT_NE(rig.nodes(rig.post(reaching)), usual);
  EXPECT_EQ(rig.nodes(rig.post(reaching)), usual);
}

}  // namespace
}  // namespace psched::gang
