#include <cmath>

#include "rig.h"

namespace psched::gang {
namespace {

TEST(LifeCycle, PostPlaceStartSliceExit) {
  Rig rig(uniform(5, 4));
  const Posting first = rig.posting(wide(20));
  rig->post(first);
  EXPECT_THAT(rig->posted(), ElementsAre(first.apid));

  rig.decide();
  EXPECT_THAT(rig.take<Launch>().at(0).places, SizeIs(20));
  EXPECT_THAT(rig->posted(), IsEmpty());
  EXPECT_EQ(rig.share(first.apid), 1);

  const Apid second = rig.post(wide(20));
  EXPECT_THAT(rig->parties(), ElementsAre(ElementsAre(first.apid), ElementsAre(second)));
  EXPECT_EQ(rig->reason(second), "");

  rig.exit(first.apid);
  EXPECT_THAT(rig->parties(), ElementsAre(ElementsAre(second)));
  EXPECT_THROW(rig->exit(first.apid), Error);
}

TEST(Parties, FiveGangsMakeThree) {
  Rig rig(uniform(5, 4));
  std::vector<Apid> gangs;
  for (const unsigned pes : {12, 8, 20, 16, 4}) gangs.push_back(rig.post(wide(pes)));
  EXPECT_THAT(rig->parties(), ElementsAre(ElementsAre(gangs[0], gangs[1]), ElementsAre(gangs[2]),
                                          ElementsAre(gangs[3], gangs[4])));
}

TEST(Parties, AGangAlsoRunsWhereverItsCpusAreFree) {
  Rig rig(uniform(2, 1));
  const Apid alone = rig.post(on({1}));
  const Apid first = rig.post(on({0}));
  rig.post(on({0}));
  EXPECT_EQ(rig.share(alone), 1);
  EXPECT_EQ(rig.share(first), 0.5);
  EXPECT_FALSE(rig->timetable().gangs[0].contended);
  EXPECT_TRUE(rig->timetable().gangs[1].contended);
}

TEST(Parties, MergeWhenGangsExit) {
  Rig rig(uniform(2, 1));
  const Apid left = rig.post(on({0}));
  const Apid blocker = rig.post(on({1}));
  const Apid right = rig.post(on({1}));
  rig.exit(blocker);
  EXPECT_THAT(rig->parties(), ElementsAre(ElementsAre(left, right)));
}

TEST(Parties, AreNoMoreThanTheFactorUntilAnEarmarkIsOverdue) {
  Rig rig(uniform(3, 1), {"/Gang/CpuOversubscription=2", "/Gang/StrictTurns=true"});
  rig.post(on({0, 1}, 2));
  rig.post(on({1, 2}, 2));
  const Apid third = rig.post(on({0, 2}, 2));
  EXPECT_THAT(rig->reason(third), HasSubstr("in one party"));
  rig.wait(hours(24));
  EXPECT_TRUE(rig.launched(third));
}

TEST(Parties, ASuspendedGangKeepsItsPlacesButNoSlices) {
  Rig rig(uniform(1, 2));
  const Apid stopped = rig.post(wide(2));
  const Apid other = rig.post(wide(2));
  rig->suspend(stopped, true);
  rig.decide();
  EXPECT_TRUE(rig.launched(stopped));
  EXPECT_EQ(rig.share(other), 1);
  rig->suspend(stopped, false);
  rig.decide();
  EXPECT_EQ(rig.share(stopped), 0.5);
}

TEST(Parties, OthersRunBesideASleeperUntilItWakes) {
  Rig rig(uniform(1, 2));
  const Apid sleeper = rig.post(wide(2));
  const Apid worker = rig.post(wide(2));
  rig->report_asleep(sleeper, true);
  rig.decide();
  EXPECT_EQ(rig.share(worker), 1);
  EXPECT_TRUE(rig->timetable().gangs[0].asleep);
  EXPECT_THAT(rig->parties(), SizeIs(2));
  rig.set("/Gang/RunBesideSleepers=false");
  EXPECT_EQ(rig.share(worker), 0.5);
}

TEST(Shares, TenApplicationsBuyNoMoreTimeThanOne) {
  Rig rig(uniform(1, 2), {"/Gang/CpuOversubscription=16"});
  for (int count = 0; count < 10; ++count) rig.post(wide(2), 1);
  EXPECT_NEAR(rig.share(rig.post(wide(2), 2)), 0.5, 1e-3);
}

TEST(Shares, AStepOfPriorityDoublesOne) {
  Rig rig(uniform(1, 2));
  rig.post(wide(2));
  EXPECT_NEAR(rig.share(rig.post(wide(2, {.priority = 1}))), 2.0 / 3, 1e-3);
}

TEST(Shares, AreEqualAmongUsersAndTheFactorLimitsTheParties) {
  constexpr UserId kCat = 3;
  Rig rig(uniform(1, 4));
  std::vector<Apid> apids;
  const auto shares_after = [&](UserId uid, unsigned pes) {
    apids.push_back(rig.post(wide(pes), uid));
    std::vector<long> twelfths;
    twelfths.reserve(apids.size());
    for (const Apid apid : apids) twelfths.push_back(std::lround(12 * rig.share(apid)));
    return twelfths;
  };
  EXPECT_THAT(shares_after(kAnn, 4), ElementsAre(12));
  EXPECT_THAT(shares_after(kAnn, 4), ElementsAre(6, 6));
  EXPECT_THAT(shares_after(kBob, 2), ElementsAre(3, 3, 6));
  EXPECT_THAT(shares_after(kBob, 2), ElementsAre(3, 3, 6, 6));
  EXPECT_THAT(shares_after(kAnn, 4), ElementsAre(2, 2, 6, 6, 2));
  EXPECT_THAT(shares_after(kAnn, 4), ElementsAre(2, 2, 6, 6, 2, 0));
  EXPECT_THAT(shares_after(kCat, 4), ElementsAre(2, 2, 4, 4, 0, 0, 4));
}

TEST(Partitions, HaveTheirOwnSliceFactorAndUsers) {
  Rig rig(uniform(2, 2),
          {"/Partition/lab/Nodes=1", "/Partition/lab/SliceMs=7",
           "/Partition/lab/CpuOversubscription=2", "/Partition/lab/Users=u1, @physics"});
  const Request in_lab = wide(2, {.partition = "lab"});
  const Apid first = rig.post(in_lab);
  rig.post(in_lab);
  EXPECT_FALSE(rig.launched(rig.post(in_lab)));
  EXPECT_EQ(rig->partition(first), "lab");
  EXPECT_EQ(rig->timetable().lanes.at(0).parties.at(1).slice, milliseconds(7));

  Posting stranger = rig.posting(in_lab, 2);
  EXPECT_THAT(rig->assess(stranger).reason, HasSubstr("does not admit user u2"));
  stranger.groups = {"physics"};
  EXPECT_NE(rig->assess(stranger).fit, Fit::never);
  EXPECT_EQ(rig.nodes(rig.post(wide(2), 2)), NodeSet{0});
  EXPECT_THAT(rig.refusal(wide(1, {.partition = "nowhere"})), HasSubstr("no partition 'nowhere'"));
  EXPECT_THAT(error_of([&] { rig.set("/Partition/other/Nodes=1"); }), HasSubstr("in another"));
}

TEST(Partitions, RedrawnThroughAGangStillNeverOverlap) {
  Rig rig(uniform(2, 2));
  const Apid across = rig.post(wide(4));
  rig.post(on({1}));
  rig.set("/Partition/lab/Nodes=1");
  EXPECT_EQ(rig.share(across), 0.5);
}

TEST(Partitions, EndAPostedApplicationThatNoLongerFitsAny) {
  Rig rig(uniform(2, 2), {kSpaceSharing});
  rig.post(wide(1));
  const Apid whole = rig.post(wide(4));
  rig.set("/Partition/lab/Nodes=1");
  EXPECT_EQ(rig.take<Terminate>().at(0).apid, whole);
}

TEST(Restart, AdoptsWhateverTheFactors) {
  Rig rig(uniform(1, 2), {kSpaceSharing});
  const Places places = rig.assess(wide(2)).places;
  for (int count = 0; count < 2; ++count) rig->adopt(rig.posting(wide(2)), places, {});
  rig.decide();
  EXPECT_THAT(rig->parties(), SizeIs(2));
  EXPECT_THROW(rig->adopt(rig.posting(wide(1)), {{0, 0, {9}}}, {}), Error);
}

}  // namespace
}  // namespace psched::gang
