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

TEST(WaitingForMemory, BeginsOnlyWhenAllOfItIsTaken) {
  Rig rig = machine_of_64_gb();
  for (int count = 0; count < 8; ++count) EXPECT_TRUE(rig.launched(rig.post(taking(8 * kGiB))));
  EXPECT_THAT(rig->reason(rig.post(taking(kGiB))), HasSubstr("waiting for memory"));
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

Posting of_program(Rig& rig, const std::string& program, const Request& request, UserId uid) {
  Posting posting = rig.posting(request, uid);
  posting.program = program;
  return posting;
}

// Ann's has two hours to go, and Bob's needs all of the memory.
Apid fill_and_earmark(Rig& rig) {
  rig->remember_run(kAnn, "model", 1, hours(2));
  rig->remember_run(kBob, "huge", 1, minutes(1));
  rig.post(of_program(rig, "model", taking(10 * kGiB), kAnn));
  return rig.post(of_program(rig, "huge", taking(64 * kGiB), kBob));
}

TEST(WaitingForMemory, LetsThoseAheadThatArePredictedToEndInTime) {
  Rig rig = machine_of_64_gb();
  fill_and_earmark(rig);
  rig->remember_run(3, "long", 1, hours(3));
  rig->remember_run(3, "brief", 1, hours(1));
  EXPECT_FALSE(rig.launched(rig.post(of_program(rig, "long", taking(kGiB), 3))));
  const Apid brief = rig.post(of_program(rig, "brief", taking(kGiB), 3));
  EXPECT_TRUE(rig.launched(brief));
  rig.run(hours(10));
  EXPECT_THAT(rig.take<Terminate>(), IsEmpty()) << "a prediction never ends anything";
}

// Returns how many of twenty programs that have never run go ahead of the earmark.
int overtakers(Rig& rig, Duration guess) {
  fill_and_earmark(rig);
  rig->remember_run(3, "other", 1, guess);
  int count = 0;
  for (int each = 0; each < 20; ++each) {
    rig.wait(seconds(1));
    count += rig.launched(rig.post(taking(kGiB), 3)) ? 1 : 0;
  }
  return count;
}

TEST(WaitingForMemory, IsOvertakenByOnlyAFewOfWhichNothingIsKnown) {
  Rig rig = machine_of_64_gb();
  EXPECT_EQ(overtakers(rig, hours(3)), Settings::kUsualOvertakes);
}

TEST(WaitingForMemory, IsOvertakenOnAPredictionOnlyAsOftenAsASiteHasSet) {
  Rig rig = machine_of_64_gb();
  rig.set("/Gang/Overtakes=2");
  EXPECT_EQ(overtakers(rig, hours(1)), 2);
}

TEST(Estimates, FollowThePresentShare) {
  Rig rig(uniform(1, 2), kUntouched);
  rig.set("/Gang/HalfLife=0");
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
  EXPECT_THAT(rig->explain_wait(second).sentence(),
              HasSubstr("estimated start in 1h, finish in 3h"));
  EXPECT_THAT(rig->estimates().at(endless).start, Optional(rig.now + hours(3)));
  EXPECT_FALSE(rig->estimates().at(endless).finish);
  EXPECT_FALSE(rig->estimates().contains(last));
}

TEST(Estimates, SayWhenADeferredGangGoesOn) {
  Rig rig(uniform(1, 2), kUntouched);
  const Apid old = rig.post(wide(2, {.time = hours(3)}));
  rig.run(hours(2));
  rig.post(wide(2, {.time = minutes(1)}));
  const auto from_now = [&](std::optional<Time> when) {
    return to_seconds(when.value() - rig.now);
  };
  EXPECT_NEAR(from_now(rig->estimates().at(old).start), 60, 1);
  EXPECT_NEAR(from_now(rig->estimates().at(old).finish), 3660, 30);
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
