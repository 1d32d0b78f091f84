#include "rig.h"

namespace psched::gang {
namespace {

std::vector<Apid> parked_by(Rig& rig) {
  std::vector<Apid> apids;
  for (const Park& park : rig.take<Park>()) apids.push_back(park.apid);
  return apids;
}

class ByCheckpoint : public testing::Test {
 public:
  Apid post(unsigned gigabytes, int priority = 0) {
    return rig.post(one({.memory_per_pe = gigabytes * kGiB}, {.priority = priority}));
  }

  Rig rig{uniform(1, 4), {"/Checkpoint/Preempt=true"}};
};

TEST_F(ByCheckpoint, JustEnoughGoesAndTheLastInTheOrderFirst) {
  const Apid large = post(8);
  const Apid humble = post(3, -1);
  const Apid later = post(3);
  EXPECT_THAT(parked_by(rig), IsEmpty());
  post(4, 1);
  EXPECT_THAT(parked_by(rig), ElementsAre(humble));
  rig->report_failed_checkpoint(humble);
  rig.decide();
  EXPECT_THAT(parked_by(rig), ElementsAre(later));
  rig->report_failed_checkpoint(later);
  rig.decide();
  EXPECT_THAT(parked_by(rig), ElementsAre(large));
}

TEST_F(ByCheckpoint, NobodyGoesForAnEqualOrInVainOrUnasked) {
  post(10, 1);
  post(3);
  rig.exit(post(8));
  rig.exit(post(8, 1));
  rig.set("/Checkpoint/Preempt=false");
  post(4, 1);
  EXPECT_THAT(parked_by(rig), IsEmpty());
}

TEST(Parking, OnlyMemoryOnItsOwnNodesHelps) {
  Rig rig(uniform(3, 2), {"/Checkpoint/Preempt=true"});
  const auto post = [&](Nid nid, int priority) {
    Request request = on({nid});
    request.parts[0].memory_per_pe = 10 * kGiB;
    request.priority = priority;
    return rig.post(request);
  };
  post(0, -1);
  const Apid in_the_way = post(1, 0);
  EXPECT_FALSE(rig.launched(post(1, 1)));
  EXPECT_THAT(parked_by(rig), ElementsAre(in_the_way));
}

class InSwap : public testing::Test {
 public:
  static Hardware with_swap() {
    Hardware hardware = uniform(1, 4);
    hardware.swap = 12 * kGiB;
    return hardware;
  }
  Apid post(unsigned gigabytes, std::optional<Duration> time, UserId uid) {
    const Apid apid = rig.post(one({.memory_per_pe = gigabytes * kGiB}, {.time = time}), uid);
    if (rig.launched(apid)) rig->report_memory(apid, {{0, gigabytes * kGiB}});
    return apid;
  }

  Rig rig{with_swap(), kUntouched};
};

TEST_F(InSwap, ALongJobMakesWayForAShortOneAfterItsTurn) {
  const Apid resident = post(10, hours(9), kAnn);
  const Apid brief = post(10, minutes(1), kBob);
  const Apid patient = post(10, hours(5), kBob);
  EXPECT_FALSE(rig.launched(brief));
  rig.run(minutes(4));
  EXPECT_TRUE(rig.launched(brief));
  EXPECT_THAT(rig->reason(resident), HasSubstr("parked in swap"));
  rig.exit(brief);
  EXPECT_EQ(rig.share(resident), 1);
  rig.run(hours(1));
  EXPECT_FALSE(rig.launched(patient));
}

TEST_F(InSwap, NoMoreIsParkedThanThereIsRoomFor) {
  post(14, hours(9), kAnn);
  const Apid brief = post(10, minutes(1), kBob);
  rig.run(hours(1));
  EXPECT_FALSE(rig.launched(brief));
}

TEST_F(InSwap, AJobThatWasTakenForShortGivesTheRoomBack) {
  const Apid resident = post(10, hours(9), kAnn);
  rig.run(hours(1));
  rig->remember_run(kBob, "", 1, seconds(10));
  const Apid impostor = post(10, std::nullopt, kBob);
  EXPECT_EQ(rig.share(impostor), 1);
  for (int count = 0; count < 10; ++count) rig.run(minutes(1));
  EXPECT_EQ(rig.share(resident), 1);
  rig.exit(resident);
  EXPECT_EQ(rig.share(impostor), 1);
}

}  // namespace
}  // namespace psched::gang
