// Applications without -m. The machine has 1,000 MB for them, and a CPU for each.
#include <random>

#include "rig.h"

namespace psched::gang {
namespace {

class Growing : public testing::Test {
 public:
  static Hardware machine(Bytes swap = 0) {
    Hardware hardware = uniform(1, 32, 1001 * kMiB);
    hardware.swap = swap;
    return hardware;
  }
  Apid post(const std::string& program = "model", UserId uid = kAnn, unsigned subject = 0) {
    Posting posting = rig.posting(wide(1), uid);
    posting.program = program;
    posting.subject = subject;
    return rig.post(posting, claim);
  }
  void measure(Apid apid, double megabytes) {
    rig->report_memory(apid, {{0, static_cast<Bytes>(megabytes * kMiB)}});
    rig.decide();
  }
  // Those that are `idle` use no CPU time.
  void pass(Duration span, const std::vector<Apid>& idle = {}) {
    constexpr Duration kTick = milliseconds(250);
    for (const Time end = rig.now + span; rig.now < end; rig.wait(kTick)) {
      for (const Application* app : rig->state().launched()) {
        const Duration had = app->runnable() ? kTick : Duration();
        rig->report_time(app->apid(), app->in_slices + had);
        rig->charge(app->apid(), std::ranges::count(idle, app->apid()) > 0 ? Duration() : had);
      }
    }
  }
  bool runs(Apid apid) { return rig.launched(apid) && !rig->waits_for_memory(apid); }
  Bytes charge(Apid apid) { return rig->memory_charge(apid).bytes / kMiB; }
  void learn(double megabytes) {
    const Apid apid = post();
    measure(apid, megabytes);
    rig.exit(apid);
  }
  // The leader has filled what the follower leaves.
  std::pair<Apid, Apid> deadlock() {
    const Apid leader = post();
    const Apid follower = post();
    measure(leader, 300);
    measure(follower, 260);
    measure(leader, 750);
    return {leader, follower};
  }

  Rig rig{machine(), {"/Place/ReserveMb=1"}};
  Claim claim;
};

TEST_F(Growing, FollowersStopEarlyAndGoOnAsTheirSizeFits) {
  const std::vector apids{post(), post(), post(), post()};
  for (const Apid apid : apids) measure(apid, 90);
  EXPECT_TRUE(runs(apids[0]));
  EXPECT_THAT(rig->reason(apids[1]), HasSubstr("memory is short"));
  EXPECT_THAT(rig.take<Tell>(), SizeIs(3));
  EXPECT_FALSE(rig.launched(post()));
  EXPECT_TRUE(rig.launched(post("ls", kBob)));
  measure(apids[0], 380);
  pass(seconds(4));
  EXPECT_FALSE(runs(apids[1]));
  pass(seconds(2));
  EXPECT_TRUE(runs(apids[1]));
  EXPECT_EQ(rig->memory_charge(apids[1]).source, ChargeSource::siblings);
  EXPECT_FALSE(runs(apids[2]));
  rig.exit(apids[0]);
  EXPECT_TRUE(runs(apids[2]));
  EXPECT_FALSE(runs(apids[3]));
}

TEST_F(Growing, AProgramIsChargedItsEarlierPeakUntilItProvesSmaller) {
  learn(600);
  const Apid first = post();
  const Apid second = post();
  EXPECT_EQ(charge(first), 637);
  EXPECT_THAT(rig->reason(second), HasSubstr("by its earlier runs it needs 600 MB"));
  EXPECT_TRUE(rig.launched(post("model", kBob)));
  EXPECT_TRUE(rig.launched(post("model", kAnn, 7))) << "with another argument it need not wait";
  measure(first, 10);
  pass(seconds(6));
  EXPECT_EQ(charge(first), 11);
  EXPECT_TRUE(rig.launched(second));
}

TEST_F(Growing, TheSizesOfOtherCommandsArePromisedOnlyAThirdOfTheMemory) {
  learn(300);
  EXPECT_EQ(charge(post("model", kAnn, 7)), 318);
  const Apid second = post("model", kAnn, 8);
  EXPECT_TRUE(rig.launched(second));
  EXPECT_EQ(rig->memory_charge(second).source, ChargeSource::guess);
}

TEST_F(Growing, APromiseThatOthersHaveEatenIsVoid) {
  learn(400);
  const Apid promised = post();
  const Apid fast = post("other");
  measure(promised, 100);
  measure(fast, 590);
  measure(promised, 150);
  EXPECT_TRUE(runs(promised)) << "a little too much is borne by the reserve";
  measure(fast, 700);
  measure(promised, 200);
  EXPECT_FALSE(runs(promised));
  EXPECT_TRUE(runs(fast));
}

TEST_F(Growing, SiblingsThatCouldNotAllFollowStopBeforeTheyGrow) {
  const std::vector apids{post(), post(), post(), post()};
  const Apid stranger = post("other");
  measure(apids[0], 35);
  EXPECT_TRUE(runs(apids[3]));
  measure(apids[0], 60);
  EXPECT_FALSE(runs(apids[3]));
  EXPECT_TRUE(runs(stranger));
  pass(seconds(6));
  EXPECT_TRUE(runs(apids[3]));
}

TEST_F(Growing, OneOutlierIsNotChargedToTheRest) {
  for (const int size : {50, 50, 700, 50}) learn(size);
  EXPECT_EQ(charge(post()), 53);
}

TEST_F(Growing, APredictionDoesNotWaitForMemoryThatIsNotComing) {
  learn(600);
  const Apid session = post("notebook", kBob);
  measure(session, 500);
  const Apid next = post();
  pass(seconds(20));
  EXPECT_FALSE(rig.launched(next));
  pass(seconds(11), {session});
  EXPECT_TRUE(rig.launched(next));
}

TEST_F(Growing, ALeaderWaitsForThoseAtWork) {
  const Apid worker = post("other");
  measure(worker, 500);
  pass(seconds(6));
  const Apid leader = post();
  measure(leader, 510);
  pass(hours(1));
  EXPECT_TRUE(runs(worker));
  EXPECT_FALSE(runs(leader));
  EXPECT_THAT(rig.take<Terminate>(), IsEmpty());
  rig.exit(worker);
  EXPECT_TRUE(runs(leader));
}

TEST_F(Growing, ADeadlockIsBrokenBySwapIfThereIsAny) {
  rig = Rig(machine(kGiB), {"/Place/ReserveMb=1"});
  const auto [leader, follower] = deadlock();
  pass(seconds(2));
  EXPECT_TRUE(runs(leader));
  EXPECT_TRUE(rig->is_in_swap(follower));
  measure(leader, 1300);
  EXPECT_TRUE(runs(leader)) << "alone it may swap";
  rig.exit(leader);
  EXPECT_TRUE(runs(follower));
}

TEST_F(Growing, ElseByACheckpointWhichKeepsItsPlaceAndWaitsForTheLeader) {
  const auto [leader, follower] = deadlock();
  pass(seconds(2));
  const Park park = rig.take<Park>().at(0);
  EXPECT_EQ(park.apid, follower);
  const Posting posting = rig->state().applications().find(follower).posting;
  const Apid later = post();
  rig.exit(follower);
  rig.post(posting, {.arrival = park.arrival});
  EXPECT_TRUE(runs(leader));
  EXPECT_THAT(rig->posted(), ElementsAre(follower, later));
}

TEST_F(Growing, ElseByAnEndingWithinATotalToo) {
  claim.pools = {{"user ann", {{Resource::memory, 990 * kMiB, "user_mem=990mb"}}}};
  const auto [leader, follower] = deadlock();
  pass(seconds(2));
  EXPECT_THAT(rig.take<Terminate>(), IsEmpty());
  rig->report_failed_checkpoint(follower);
  pass(seconds(1));
  const std::vector<Terminate> ended = rig.take<Terminate>();
  ASSERT_THAT(ended, SizeIs(1));
  EXPECT_EQ(ended[0].apid, follower);
  EXPECT_THAT(ended[0].reason, HasSubstr("user_mem=990mb, was short of memory"));
}

TEST_F(Growing, NothingIsEndedSoonForMemoryThatASleeperOrAnOutsiderMayFree) {
  const Apid sleeper = post("other");
  measure(sleeper, 500);
  rig->report_outside_memory({{0, 350 * kMiB}}, 0);
  pass(seconds(6));
  const Apid leader = post();
  measure(leader, 160);
  pass(minutes(10), {sleeper});
  EXPECT_THAT(rig.take<Park>(), IsEmpty());
  pass(minutes(10), {sleeper});
  EXPECT_EQ(rig.take<Park>().at(0).apid, sleeper);
  EXPECT_THAT(rig.take<Terminate>(), IsEmpty());
}

TEST_F(Growing, OneThatIsSuspendedHoldsUpNobody) {
  const auto [leader, follower] = deadlock();
  rig->suspend(follower, true);
  rig.exit(leader);
  pass(seconds(6));
  EXPECT_TRUE(rig.launched(post()));
}

TEST_F(Growing, WhatANewDaemonFindsIsNotGrowth) {
  const std::vector<Posting> postings{rig.posting(wide(1)), rig.posting(wide(1))};
  for (const Posting& posting : postings) rig->adopt(posting, {{.cpus = {0}}}, hours(1));
  for (const Posting& posting : postings) measure(posting.apid, 450);
  for (const Posting& posting : postings) EXPECT_TRUE(runs(posting.apid));
}

// Tasks that grow steadily until their end, over a second or over hours.
TEST_F(Growing, HoweverManyGrowAndHoweverSlowlyAllFinish) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    rig = Rig(machine(), {"/Place/ReserveMb=1"});
    std::mt19937 dice(seed);
    const double size = std::uniform_real_distribution(100.0, 600.0)(dice);
    const Duration tick = milliseconds(250) * (seed % 3 == 0 ? 60 : 1);
    const Duration life = tick * 200;
    std::vector<Apid> left(std::uniform_int_distribution(2, 16)(dice));
    for (Apid& apid : left) apid = post("model", dice() % 2 == 0 ? kAnn : kBob);
    for (int count = 0; !left.empty(); ++count, rig.wait(tick)) {
      ASSERT_LT(count, 4000) << seed;
      std::erase_if(left, [&](Apid apid) {
        if (!runs(apid)) return false;
        const Duration had = rig.in_slices(apid) + tick;
        rig->report_memory(apid, {{0, static_cast<Bytes>(size * kMiB * had / life)}});
        rig->report_time(apid, had);
        rig->charge(apid, tick);
        if (had >= life) rig->exit(apid);
        return had >= life;
      });
      ASSERT_LT(rig->state().memory().shortfall(), 10 * kMiB) << seed;
      ASSERT_THAT(rig.take<Park>(), IsEmpty()) << seed;
    }
  }
}

}  // namespace
}  // namespace psched::gang
