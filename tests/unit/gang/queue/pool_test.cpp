// Limits on the sum of some applications, as a user's totals are.
#include "rig.h"

namespace psched::gang {
namespace {

class Pools : public testing::Test {
 public:
  Claim claim(unsigned cpus) const {
    Claim made{.pools = {{"group lab", {limit}}}};
    made.amounts[Resource::cpus] = cpus;
    return made;
  }
  Apid post(unsigned cpus, UserId uid = kAnn, std::optional<Duration> time = {}) {
    return rig.post(rig.posting(wide(cpus, {.time = time}), uid), claim(cpus));
  }
  void grow(Apid apid, Bytes memory) {
    rig->report_memory(apid, {{0, memory}});
    rig.decide();
  }

  Rig rig{uniform(1, 16), kUntouched};
  Limit limit{Resource::cpus, 8, "group_cpus=8"};
};

TEST_F(Pools, WhatDoesNotFitWaitsAndHoldsUpNobodyOutside) {
  const Apid first = post(6);
  EXPECT_EQ(rig->assess(rig.posting(wide(3)), claim(3)).fit, Fit::later);
  const Apid second = post(3);
  EXPECT_THAT(rig->reason(second), HasSubstr("group lab may together have group_cpus=8"));
  EXPECT_TRUE(rig.launched(rig.post(wide(16))));
  EXPECT_EQ(rig->pool("group lab")->posted, 1);
  rig.exit(first);
  EXPECT_TRUE(rig.launched(second));
  rig.exit(second);
  EXPECT_EQ(rig->pool("group lab"), nullptr);
}

TEST_F(Pools, HaveAnEarmarkAndBackfillAsTheMachineHas) {
  const Apid running = post(2, kAnn, hours(2));
  const Apid large = post(7, kAnn, hours(1));
  EXPECT_TRUE(rig.launched(post(1, kAnn, hours(9)))) << "there is room for it beside the large one";
  const Apid late = post(1, kAnn, hours(3));
  EXPECT_THAT(rig->reason(late), HasSubstr(fmt::format("kept for application {}", large)));
  const Apid in_time = post(1, kAnn, hours(1));
  EXPECT_TRUE(rig.launched(in_time));
  rig.exit(in_time);
  rig.exit(running);
  EXPECT_TRUE(rig.launched(large));
}

TEST_F(Pools, RoomGoesToTheMemberWhoHasHadLeast) {
  const Apid first = post(4);
  post(4);
  post(4);
  const Apid bobs = post(4, kBob);
  rig.exit(first);
  EXPECT_TRUE(rig.launched(bobs));
}

TEST_F(Pools, ThoseThatOutgrowALimitTogetherGoOneAtATime) {
  limit = {Resource::memory, 3 * kGiB, "group_mem=3gb"};
  const Apid first = post(1);
  const Apid second = post(1);
  grow(first, 2 * kGiB);
  grow(second, 2 * kGiB);
  const Apid third = post(1);
  EXPECT_EQ(rig.share(first), 1);
  EXPECT_THAT(rig->reason(second), HasSubstr("group_mem=3gb"));
  EXPECT_FALSE(rig.launched(third));
  rig.exit(first);
  EXPECT_EQ(rig.share(second), 1);
  EXPECT_TRUE(rig.launched(third));
  EXPECT_THAT(error_of([&] { grow(second, 4 * kGiB); }), HasSubstr("past the total group_mem=3gb"));
}

TEST_F(Pools, NewLimitsEndNothingAndCountWhatRuns) {
  const Apid running = rig.post(wide(12));
  rig->set_claim(running, claim(12));
  const Apid waiting = post(1);
  EXPECT_EQ(rig.share(running), 1);
  EXPECT_FALSE(rig.launched(waiting));
  rig->set_claim(waiting, {});
  rig.decide();
  EXPECT_TRUE(rig.launched(waiting));
}

TEST_F(Pools, ANestedApplicationThatCouldWaitForEverIsFoundOut) {
  Posting inner = rig.posting(wide(3));
  inner.parents = {post(6)};
  EXPECT_THAT(rig->deadlock_of(inner, claim(3)).value_or(""), HasSubstr("group_cpus=8"));
  inner.request = wide(2);
  EXPECT_EQ(rig->deadlock_of(inner, claim(2)), std::nullopt);
}

}  // namespace
}  // namespace psched::gang
