// Who starts next, on one CPU that holds one application.
#include "rig.h"

namespace psched::gang {
namespace {

class Order : public testing::Test {
 public:
  Order() { running = rig.post(wide(1), 99); }

  Apid post(UserId uid, Duration time = hours(1)) { return rig.post(wide(1, {.time = time}), uid); }
  // Lets the one that runs go on for so long and end, and returns the next.
  Apid next_after(Duration span) {
    rig.run(span);
    rig.exit(running);
    return running = rig->timetable().gangs.at(0).apid;
  }

  Rig rig{uniform(1, 1), {kSpaceSharing}};
  Apid running{};
};

TEST_F(Order, WhoeverHasUsedLeastGoesFirstAndEachUsersOwnGoByArrival) {
  const std::vector anns{post(kAnn), post(kAnn), post(kAnn)};
  const std::vector bobs{post(kBob), post(kBob)};
  EXPECT_EQ(next_after(minutes(1)), anns[0]);
  EXPECT_EQ(next_after(minutes(50)), bobs[0]);
  EXPECT_EQ(next_after(minutes(10)), bobs[1]);
  EXPECT_EQ(next_after(minutes(10)), anns[1]);
}

TEST_F(Order, FollowsTheWeightsThroughALongBacklog) {
  rig->set_weight(kAnn, 2);
  for (int count = 0; count < 400; ++count) post(count < 200 ? kAnn : kBob);
  int anns = 0;
  for (int count = 0; count < 150; ++count)
    anns += rig->state().applications().find(next_after(minutes(59))).posting.uid == kAnn ? 1 : 0;
  EXPECT_NEAR(anns, 100, 3);
}

TEST_F(Order, ShortWorkGoesFirstButNotForEver) {
  const Apid long_one = post(kBob);
  for (int count = 0; count < 200; ++count) post(kAnn, minutes(2));
  int ahead = 0;
  while (next_after(seconds(110)) != long_one) ++ahead;
  EXPECT_GT(ahead, 20);
  EXPECT_LT(ahead, 40);
}

TEST_F(Order, ShortIsPredictedFromTheSameProgramsEarlierRuns) {
  post(kBob);
  Posting posting = rig.posting(wide(1), kAnn);
  posting.program = "plot";
  rig.post(posting);
  EXPECT_NE(rig->posted().front(), posting.apid);
  rig->remember_run(kAnn, "plot", 1, seconds(20));
  EXPECT_EQ(rig->posted().front(), posting.apid);
}

TEST_F(Order, ADayOfWaitingGoesBeforeLessUse) {
  rig->remember(kAnn, 1e6, {});
  const Apid anns = post(kAnn);
  rig.run(hours(23));
  const Apid bobs = post(kBob);
  EXPECT_THAT(rig->posted(), ElementsAre(bobs, anns));
  rig.run(hours(1));
  EXPECT_THAT(rig->posted(), ElementsAre(anns, bobs));
}

TEST_F(Order, TheOldestGoesFirstOnceLaterOnesHaveHadADay) {
  rig->remember(kAnn, 1e9, {});
  const Apid anns = post(kAnn);
  for (int count = 0; count < 40; ++count) post(kBob, hours(2));
  int ahead = 0;
  while (next_after(hours(1)) != anns) ++ahead;
  EXPECT_EQ(ahead, 24);
}

}  // namespace
}  // namespace psched::gang
