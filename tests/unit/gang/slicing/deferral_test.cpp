// How one user's gangs rank by the time that they have had, and what that does to other users.
#include "rig.h"

namespace psched::gang {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

constexpr double kNear = 0.02;  // Token turns take a little.

// Four CPUs, on which every gang is coupled.
class Deferral : public testing::Test {
 public:
  std::vector<double> shares(const std::vector<Apid>& apids) const {
    std::vector<double> all(apids.size());
    std::ranges::transform(apids, all.begin(), [&](Apid apid) { return rig.share(apid); });
    return all;
  }
  static auto are(const std::vector<double>& expected) {
    return Pointwise(DoubleNear(kNear), expected);
  }

  Rig rig{uniform(1, 4), kUntouched};
};

TEST_F(Deferral, GivesWhatTheExampleInTheManualSays) {
  rig.set("/Gang/HalfLife=0");
  const Apid a = rig.post(wide(4), kAnn);
  rig.run(minutes(120));
  const Apid b = rig.post(wide(4), kAnn);
  EXPECT_THAT(shares({a, b}), are({0, 1}));
  EXPECT_THAT(rig->reason(a), HasSubstr("younger or earlier"));
  rig.run(minutes(70));
  EXPECT_THAT(shares({a, b}), are({1, 0}));
  const Apid c = rig.post(wide(4), kBob);
  EXPECT_THAT(shares({a, b, c}), are({0.5, 0, 0.5}));
  rig.exit(a);
  EXPECT_THAT(shares({b, c}), are({0.5, 0.5}));
}

TEST_F(Deferral, YoungGangsTakeTurnsAndOlderOnesGoInOrderOfArrival) {
  const std::vector all{rig.post(wide(4)), rig.post(wide(4)), rig.post(wide(4))};
  EXPECT_THAT(shares(all), are({1 / 3.0, 1 / 3.0, 1 / 3.0}));
  rig.run(minutes(4));
  EXPECT_THAT(shares(all), are({1, 0, 0}));
  rig.run(minutes(1));
  EXPECT_THAT(shares(all), are({0, 1, 0}));
  rig.run(minutes(5));
  EXPECT_THAT(shares(all), are({1, 0, 0}));
}

TEST_F(Deferral, EachDeferredGangHasTurnsInWhichToAnswerTheOneThatRuns) {
  std::vector<Apid> all(10);
  std::ranges::generate(all, [&] { return rig.post(wide(4)); });
  rig.run(hours(12));
  std::map<Apid, Duration> had;
  for (const Apid apid : all) had[apid] = rig.in_slices(apid);
  rig.run(minutes(15));
  for (const Apid apid : all) EXPECT_GT(rig.in_slices(apid), had[apid]);
  EXPECT_NEAR(rig.share(all.front()), 1, kNear);
}

TEST_F(Deferral, RestartingOrSplittingGainsNothingOverAnotherUser) {
  rig.set("/Gang/HalfLife=0");
  const Apid honest = rig.post(wide(4), kBob);
  rig.run(hours(2));
  const Duration before = rig.in_slices(honest);
  for (int round = 0; round < 100; ++round) {
    std::vector<Apid> pieces(8);
    std::ranges::generate(pieces, [&] { return rig.post(wide(round % 2 == 0 ? 4 : 1), kAnn); });
    rig.run(seconds(30));
    for (const Apid piece : pieces) rig.exit(piece);
  }
  EXPECT_GE(to_seconds(rig.in_slices(honest) - before), 100 * 30 * (0.5 - kNear));
}

TEST_F(Deferral, ADayOfWaitingPutsAGangBeforeTheOldAndLengthensItsTurn) {
  rig.set("/Gang/HalfLife=0");
  const Apid first = rig.post(wide(4), kAnn);
  const Apid second = rig.post(wide(4), kAnn);
  rig.run(hours(24));
  const Apid bobs = rig.post(wide(4), kBob);
  EXPECT_THAT(shares({first, second, bobs}), are({0.5, 0, 0.5}));
  rig.run(hours(2));
  EXPECT_THAT(shares({first, second, bobs}), are({0, 0.8, 0.2}));
}

TEST_F(Deferral, PrioritiesKeepTheirMeaning) {
  const Apid urgent = rig.post(wide(4, {.priority = 1}));
  rig.run(hours(2));
  const Apid young = rig.post(wide(4));
  EXPECT_THAT(shares({urgent, young}), are({2 / 3.0, 1 / 3.0}));
  rig->prime(urgent, true);
  rig.decide();
  EXPECT_THAT(shares({urgent, young}), are({1, 0}));
}

TEST_F(Deferral, BatchJobsAreNotRankedNorAnyUnderStrictTurns) {
  Posting posting = rig.posting(wide(4));
  posting.batch = true;
  const Apid batch = rig.post(posting);
  rig.run(hours(2));
  const Apid other = rig.post(wide(4));
  EXPECT_THAT(shares({batch, other}), are({0.5, 0.5}));
  rig.run(minutes(5));
  EXPECT_THAT(shares({batch, other}), are({1, 0}));
  rig.set("/Gang/CpuOversubscription=4");
  EXPECT_THAT(shares({batch, other}), are({1, 0}));
  rig.set("/Gang/StrictTurns=true");
  EXPECT_THAT(shares({batch, other}), are({0.5, 0.5}));
}

TEST_F(Deferral, AGangThatWakesIsYoungAgain) {
  const Apid shell = rig.post(wide(4));
  rig.run(hours(2));
  rig->report_asleep(shell, true);
  const Apid other = rig.post(wide(4));
  rig.run(minutes(2));
  rig->report_asleep(shell, false);
  rig.decide();
  EXPECT_THAT(shares({shell, other}), are({1, 0}));
}

TEST_F(Deferral, ADeferredGangMovesToCpusThatFallFree) {
  const Apid first = rig.post(wide(2));
  const Apid second = rig.post(wide(2));
  rig.run(hours(2));
  const Apid young = rig.post(wide(2));
  const bool on_first = rig.cpus(young) == rig.cpus(first);
  rig.exit(on_first ? second : first);
  rig.run(seconds(5));
  rig.balance();
  EXPECT_THAT(shares({on_first ? first : second, young}), are({1, 1}));
}

TEST_F(Deferral, AnOldIndependentGangLosesWeightButIsNeverStopped) {
  rig->set_sharing(Sharing::weighted);
  const Apid old = rig.post(wide(4));
  rig.run(minutes(5));
  const Apid young = rig.post(wide(4));
  const Timetable& timetable = rig->timetable();
  EXPECT_THAT(shares({old, young}), are({1, 1}));
  EXPECT_GT(timetable.find(young)->weight, 10 * timetable.find(old)->weight);
}

}  // namespace
}  // namespace psched::gang
