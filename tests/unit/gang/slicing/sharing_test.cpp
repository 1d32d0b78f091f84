// Gangs that share CPUs other than by turns, from the scheduler's reports to the rotation's modes.
#include "gang/rotation/rotation.h"
#include "rig.h"

namespace psched::gang {
namespace {

constexpr Activity kSerial{.load = 1};
constexpr Activity kLight{.load = 0.15};
constexpr Activity kCoupled{.coupled = true, .load = 2};
constexpr Activity kBusy{.coupled = true, .busy = true, .load = 2};

// Two CPUs, with the default settings and a kernel that follows weights.
class SharedCpus : public testing::Test {
 public:
  SharedCpus() { rig->set_sharing(Sharing::weighted); }

  Apid launch(const Activity& activity, UserId uid = 1, const Request& request = wide(2)) {
    const Apid apid = rig.post(request, uid);
    report(apid, activity);
    return apid;
  }
  void report(Apid apid, const Activity& activity) {
    rig->report_activity(apid, activity);
    rig.decide();
  }
  const Timetable::Lane& lane() { return rig->timetable().lanes.at(0); }
  const Timetable::Gang& listed(Apid apid) { return *rig->timetable().find(apid); }

  // Goes on to the next turn of that gang, and returns everyone's mode in it.
  std::map<Apid, Mode> modes_in_turn_of(Apid apid) {
    rotation_.follow(rig->timetable());
    for (std::size_t turn = 0; turn <= lane().parties.size(); ++turn) {
      const Switch change = rotation_.advance(rig.now, {});
      for (const Apid each : change.freeze) modes_[each] = Mode::frozen;
      for (const Apid each : change.fill) modes_[each] = Mode::filling;
      for (const Apid each : change.thaw) modes_[each] = Mode::running;
      if (modes_[apid] == Mode::running) break;
      rig.now = rotation_.next_switch().value_or(rig.now);
    }
    EXPECT_EQ(modes_[apid], Mode::running);
    return modes_;
  }

  Rig rig{uniform(1, 2), kUntouched};

 private:
  Rotation rotation_;
  std::map<Apid, Mode> modes_;
};

TEST_F(SharedCpus, AnyNumberOfIndependentGangsRunAtOnce) {
  std::vector<Apid> all(40);
  std::ranges::generate(all, [&] { return launch(kSerial); });
  ASSERT_THAT(lane().parties, SizeIs(1));
  EXPECT_THAT(lane().parties[0].gangs, testing::UnorderedElementsAreArray(all));
  EXPECT_THAT(rig->parties(), testing::ElementsAre(all));
}

TEST_F(SharedCpus, AGangTakesTurnsOnlyWhileItIsCoupled) {
  launch(kSerial);
  const Apid changing = launch(kSerial);
  report(changing, kCoupled);
  EXPECT_THAT(lane().parties, SizeIs(2));
  EXPECT_TRUE(rig->treatment(changing).gang);
  report(changing, kSerial);
  EXPECT_THAT(lane().parties, SizeIs(1));
  EXPECT_EQ(rig->treatment(changing).decided_by, DecidedBy::measurement);
}

TEST_F(SharedCpus, TheOwnersWordOutweighsTheMeasurement) {
  for (const Coupling asked : {Coupling::coupled, Coupling::independent}) {
    Posting posting = rig.posting(wide(2));
    posting.coupling = asked;
    report(rig.post(posting), asked == Coupling::coupled ? kSerial : kBusy);
    EXPECT_EQ(rig->treatment(posting.apid).gang, asked == Coupling::coupled);
    EXPECT_EQ(rig->treatment(posting.apid).decided_by, DecidedBy::option);
  }
}

TEST_F(SharedCpus, AJobThatSpansHostsIsAGangWithAFixedSlice) {
  Posting posting = rig.posting(wide(2));
  posting.spanning_job = 7;
  report(rig.post(posting), kSerial);
  rig->report_switch_cost(launch(kBusy), milliseconds(5));
  rig.decide();
  EXPECT_TRUE(rig->treatment(posting.apid).gang);
  EXPECT_EQ(lane().slice, milliseconds(200));
}

TEST_F(SharedCpus, StrictTurnsBringBackSlotsAndTheFixedSlice) {
  rig.set("/Gang/StrictTurns=true");
  const Apid first = launch(kSerial);
  const Apid second = launch(kLight);
  launch(kLight);
  launch(kLight);
  rig->report_switch_cost(first, milliseconds(5));
  EXPECT_FALSE(rig.launched(rig.post(wide(2))));
  EXPECT_THAT(lane().parties, SizeIs(4));
  EXPECT_EQ(lane().slice, milliseconds(200));
  EXPECT_EQ(modes_in_turn_of(first)[second], Mode::frozen);
  EXPECT_EQ(rig->treatment(first).decided_by, DecidedBy::site);
}

TEST_F(SharedCpus, AFactorThatIsSetHoldsEvenAtItsUsualValue) {
  rig.set("/Gang/CpuOversubscription=4");
  for (int count = 0; count < 4; ++count) launch(kLight);
  EXPECT_FALSE(rig.launched(rig.post(wide(2))));
}

TEST_F(SharedCpus, BatchSystemsArePromisedNoMoreThanTheUsualFactor) {
  for (int count = 0; count < 4; ++count) launch(kSerial);
  EXPECT_EQ(fit(rig->capacity(), wide(1)).fit, Fit::later);
  EXPECT_EQ(rig.assess(wide(1)).fit, Fit::now);
}

TEST_F(SharedCpus, WeightsDivideACpuAmongUsersAndByPriority) {
  constexpr Activity kParallel{.load = 2};
  const Apid one_of_two = launch(kParallel, 1);
  launch(kParallel, 1);
  const Apid only = launch(kParallel, 2);
  const Apid humble = launch(kParallel, 3, wide(2, {.priority = -2}));
  EXPECT_EQ(listed(only).weight, 2 * listed(one_of_two).weight);
  EXPECT_EQ(listed(only).weight, 4 * listed(humble).weight);
}

TEST_F(SharedCpus, AGangThatCannotBeGivenAWeightTakesTurnsAndNobodyFills) {
  const Apid usual = launch(kSerial, 1);
  const Apid unweighted = launch(kSerial, 2, wide(2, {.priority = -1}));
  rig->mark_unweighted(unweighted);
  rig.decide();
  EXPECT_EQ(rig->treatment(unweighted).decided_by, DecidedBy::kernel);
  EXPECT_DOUBLE_EQ(rig.share(usual), 2 * rig.share(unweighted));
  EXPECT_EQ(modes_in_turn_of(usual)[unweighted], Mode::frozen);
  EXPECT_EQ(modes_in_turn_of(unweighted)[usual], Mode::frozen);
}

TEST_F(SharedCpus, WithoutWeightsInTheKernelUnequalSharesTakeTurns) {
  rig->set_sharing(Sharing::equal);
  const Apid usual = launch(kSerial);
  launch(kSerial);
  EXPECT_THAT(lane().parties, SizeIs(1));
  const Apid humble = launch(kSerial, 1, wide(2, {.priority = -1}));
  EXPECT_DOUBLE_EQ(rig.share(usual), 2 * rig.share(humble));
}

TEST_F(SharedCpus, WithoutWeightsInTheKernelAnIndependentGangIsNeverStopped) {
  rig->set_sharing(Sharing::equal);
  const Apid first = launch(kBusy);
  const Apid second = launch(kBusy);
  const Apid serial = launch(kSerial);
  auto modes = modes_in_turn_of(first);
  EXPECT_EQ(modes[second], Mode::frozen);
  EXPECT_EQ(modes[serial], Mode::running);
  EXPECT_EQ(modes_in_turn_of(second)[serial], Mode::running);
}

TEST_F(SharedCpus, IndependentGangsTogetherGetTheTurnsOfEach) {
  const Apid coupled = launch(kBusy);
  for (int count = 0; count < 3; ++count) launch(kSerial);
  EXPECT_NEAR(rig.share(coupled), 0.25, 0.001);
}

TEST_F(SharedCpus, OthersFillUnlessTheGangInTurnIsBusy) {
  const Apid coupled = launch(kCoupled);
  const Apid serial = launch(kSerial);
  EXPECT_EQ(modes_in_turn_of(coupled)[serial], Mode::filling);
  EXPECT_EQ(modes_in_turn_of(serial)[coupled], Mode::filling);
  report(coupled, kBusy);
  EXPECT_EQ(modes_in_turn_of(coupled)[serial], Mode::frozen);
}

TEST_F(SharedCpus, TwoCoupledGangsNeverFillOneCpu) {
  const Apid serial = launch(kSerial);
  const Apid first = launch(kBusy);
  const Apid second = launch(kBusy);
  auto modes = modes_in_turn_of(serial);
  EXPECT_THAT((std::vector{modes[first], modes[second]}),
              UnorderedElementsAre(Mode::filling, Mode::frozen));
}

TEST_F(SharedCpus, AGangThatIsSlowToFreezeFillsInstead) {
  const Apid first = launch(kBusy);
  const Apid many_threads = launch({.coupled = true, .busy = true, .slow_to_freeze = true});
  EXPECT_EQ(modes_in_turn_of(first)[many_threads], Mode::filling);
}

TEST_F(SharedCpus, NobodyFillsWhileSuspendedOrUnderAPrimeApplication) {
  const Apid first = launch(kCoupled);
  const Apid serial = launch(kSerial);
  const Apid light = launch(kLight);
  rig->suspend(serial, true);
  rig.decide();
  EXPECT_EQ(modes_in_turn_of(first)[serial], Mode::frozen);
  rig->prime(first, true);
  rig.decide();
  EXPECT_EQ(modes_in_turn_of(first)[light], Mode::frozen);
}

TEST_F(SharedCpus, LightGangsTakeNoTurnsAsLongAsACoupledOneCanBearThem) {
  launch(kBusy);
  const std::vector<Apid> light{launch(kLight), launch(kLight), launch(kLight)};
  EXPECT_EQ(std::ranges::count_if(light, [&](Apid apid) { return listed(apid).exempt; }), 2);
}

TEST_F(SharedCpus, ACrowdedGangMayUseItsNodeUnlessItChoseItsCpus) {
  const Apid first = launch(kSerial, 1, wide(1));
  EXPECT_TRUE(listed(first).pool.empty());
  const Apid pinned = launch(kSerial, 1, one({.pinned = {rig.cpus(first)}}));
  EXPECT_EQ(listed(first).pool, (CpuSet{0, 1}));
  EXPECT_TRUE(listed(pinned).pool.empty());
  // More CPUs would now give it more than it asked for.
  report(first, {.load = 2});
  EXPECT_TRUE(listed(first).pool.empty());
}

TEST_F(SharedCpus, TheSliceFollowsTheCostOfASwitchUnlessItIsSet) {
  const std::vector<Apid> both{launch(kBusy), launch(kBusy)};
  const auto slice_at = [&](Duration cost) {
    for (const Apid apid : both) rig->report_switch_cost(apid, cost);
    rig.decide();
    return lane().slice;
  };
  EXPECT_FALSE(lane().tuned);
  const Duration shortest = slice_at(Duration(1));
  EXPECT_TRUE(lane().tuned);
  EXPECT_EQ(slice_at(Duration(2)), shortest);
  const Duration longer = slice_at(milliseconds(2));
  EXPECT_GT(longer, shortest);
  EXPECT_EQ(slice_at(milliseconds(4)), 2 * longer);
  EXPECT_EQ(slice_at(seconds(1)), seconds(2));
  rig.set("/Gang/SliceMs=200");
  EXPECT_EQ(lane().slice, milliseconds(200));
}

}  // namespace
}  // namespace psched::gang
