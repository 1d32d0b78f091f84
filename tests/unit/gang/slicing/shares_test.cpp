#include "rig.h"

namespace psched::gang {
namespace {

double charged(Rig& rig, UserId uid) { return rig->state().account(uid).cpu_time; }

// Ann's CPU time over Bob's, once the shares have settled.
double ratio_after_settling(Rig& rig) {
  rig.run(seconds(20));
  const double ann = charged(rig, kAnn);
  const double bob = charged(rig, kBob);
  rig.run(seconds(30));
  return (charged(rig, kAnn) - ann) / (charged(rig, kBob) - bob);
}

TEST(Shares, CpuTimeFollowsTheWeightsWhateverTheWidths) {
  using Widths = std::vector<unsigned>;
  const std::pair<Widths, Widths> cases[] = {{{8}, {8}},       {{8}, {8, 8, 8}},
                                             {{8, 8, 8}, {3}}, {Widths(8, 1), Widths(8, 1)},
                                             {{4, 4}, {4, 4}}, {{6}, {2, 2, 5, 7}}};
  for (const auto& [anns, bobs] : cases) {
    Rig rig(uniform(1, 8), kUntouched);
    rig->set_weight(kAnn, 2);
    for (std::size_t at = 0; at < std::max(anns.size(), bobs.size()); ++at) {
      if (at < anns.size()) rig.post(wide(anns[at]), kAnn);
      if (at < bobs.size()) rig.post(wide(bobs[at]), kBob);
    }
    EXPECT_NEAR(ratio_after_settling(rig), 2, 0.1) << testing::PrintToString(std::pair(anns, bobs));
  }
}

TEST(Shares, ANarrowGangDoesNotIdleTheMachineToGetItsShare) {
  Rig rig(uniform(1, 64), kUntouched);
  rig.set("/Gang/HalfLife=0");
  const Apid broad = rig.post(wide(64), kAnn);
  rig.post(wide(1), kBob);
  rig.run(seconds(30));
  EXPECT_NEAR(rig.share(broad), 0.5, 0.01);
}

TEST(Shares, APriorityIsNotCorrectedAway) {
  Rig rig(uniform(1, 4), kUntouched);
  rig.set("/Gang/HalfLife=0");
  rig.post(wide(4, {.priority = 1}), kAnn);
  rig.post(wide(4), kBob);
  EXPECT_NEAR(ratio_after_settling(rig), 2, 0.1);
}

TEST(Shares, PastUseCountsAgainstAUserWithinBoundsAndFades) {
  for (const auto& [idle, share] : {std::pair{minutes(0), 1.0 / 3}, {minutes(200), 0.5}}) {
    Rig rig(uniform(1, 4), kUntouched);
    rig.set("/Gang/HalfLife=10m");
    const Apid earlier = rig.post(wide(4), kAnn);
    rig.run(minutes(30));
    rig.exit(earlier);
    rig.wait(idle);
    const Apid anns = rig.post(wide(4), kAnn);
    rig.post(wide(4), kBob);
    rig.wait(seconds(1));
    EXPECT_NEAR(rig.share(anns), share, 0.01);
  }
}

TEST(Shares, AnExclusiveApplicationIsChargedForItsNodes) {
  Rig rig(uniform(2, 4), kUntouched);
  EXPECT_EQ(rig->cpus_held(rig.posting(wide(1, {.exclusive = true}))), 4U);
  rig.post(wide(1, {.exclusive = true}), kAnn);
  for (int second = 0; second < 101; ++second) rig.run(seconds(1));
  EXPECT_NEAR(charged(rig, kAnn), 400, 2);
}

TEST(OutsideTurns, ComeOnlyWhereTheKernelCannotKeepThemApart) {
  Rig rig(uniform(1, 8), kUntouched);
  const Apid gang = rig.post(wide(4), kAnn);
  rig->report_outside_work({{kBob, 4}});
  rig.wait(seconds(1));
  EXPECT_EQ(rig->outside_turn(), std::nullopt);

  rig->report_outside_work({{kBob, 8}});
  rig.wait(seconds(1));
  std::vector<Timetable::Lane> lanes = rig->timetable().lanes;
  add_outside_gang(rig->timetable(), rig->outside_turn(), lanes);
  const std::vector<Timetable::Party>& parties = lanes.at(0).parties;
  ASSERT_THAT(parties, SizeIs(2));
  EXPECT_THAT(parties[0].gangs, ElementsAre(gang));
  EXPECT_THAT(parties[1].gangs, ElementsAre(kOutsideGang));
  EXPECT_EQ(parties[0].slice, parties[1].slice);
}

TEST(Waits, BehindAnExclusiveApplicationThatIsTheReason) {
  Rig rig(uniform(1, 2));
  rig.post(wide(1, {.exclusive = true}));
  const Wait wait = rig->explain_wait(rig.post(wide(1), kBob));
  EXPECT_THAT(wait.reason(), AllOf(HasSubstr("exclusive"), HasSubstr("nodes: 1 total")));
  EXPECT_THAT(wait.sentence(), AllOf(HasSubstr("when others end"), Not(HasSubstr("nodes:"))));
}

}  // namespace
}  // namespace psched::gang
