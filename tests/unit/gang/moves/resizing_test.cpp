#include "rig.h"

namespace psched::gang {
namespace {

Apid post_malleable(Rig& rig, unsigned least, unsigned most) {
  const Apid apid = rig.post(wide(most, {.least_pes = least}));
  rig->adapted(apid, static_cast<unsigned>(rig->places(apid).size()));
  rig.decide();
  return apid;
}

void answer(Rig& rig) {
  for (const Adapt& adapt : rig.take<Adapt>())
    rig->adapted(adapt.apid, static_cast<unsigned>(adapt.places.size()));
  rig.decide();
}

TEST(Malleable, StartsAtTheIdleWidthAndGrowsOnlyOnceItListens) {
  Rig rig(uniform(1, 4));
  const Apid rigid = rig.post(wide(2));
  const Apid apid = rig.post(wide(8, {.least_pes = 1}));
  const Places before = rig->places(apid);
  EXPECT_THAT(before, SizeIs(2));
  rig.exit(rigid);
  rig.wait(seconds(1));
  EXPECT_THAT(rig.take<Adapt>(), IsEmpty());

  rig->adapted(apid, 2);
  rig.decide();
  rig.wait(rig->next_decision().value_or(rig.now) - rig.now);
  answer(rig);
  EXPECT_THAT(rig->places(apid), ElementsAre(before[0], before[1], testing::_, testing::_));
}

TEST(Malleable, ShrinksBeforeAnyoneIsSliced) {
  for (const char* factor : {"1", "4"}) {
    Rig rig(uniform(1, 4), {std::string("/Gang/CpuOversubscription=") + factor});
    const Apid apid = post_malleable(rig, 1, 4);
    const Apid rigid = rig.post(wide(2));
    answer(rig);
    EXPECT_EQ(rig.cpus(apid), (CpuSet{0, 1})) << factor;
    EXPECT_EQ(rig.share(rigid), 1) << factor;
  }
}

TEST(Malleable, IsSlicedUntilItAnswersHoweverLate) {
  Rig rig(uniform(1, 2));
  const Apid apid = post_malleable(rig, 1, 2);
  const Apid rigid = rig.post(wide(1));
  rig.wait(hours(1));
  EXPECT_EQ(rig.share(apid), 0.5);
  answer(rig);
  EXPECT_EQ(rig.share(rigid), 1);
}

TEST(Malleable, KeepsAWidthSetByHand) {
  Rig rig(uniform(1, 4));
  const Apid apid = post_malleable(rig, 2, 4);
  EXPECT_THAT(error_of([&] { rig->resize(apid, 1); }), HasSubstr("2 to 4 PEs"));
  rig->resize(apid, 3);
  rig.decide();
  answer(rig);
  rig.wait(seconds(1));
  EXPECT_THAT(rig.take<Adapt>(), IsEmpty());
  EXPECT_THAT(rig->places(apid), SizeIs(3));
  EXPECT_THROW(rig->adapted(apid, 4), Error);
  EXPECT_THAT(error_of([&] { rig->resize(rig.post(wide(1)), 1); }), HasSubstr("fixed width"));
}

TEST(Malleable, GrowsWithinItsCountForEachNode) {
  Rig rig(uniform(2, 4));
  const Apid apid = rig.post(one({.pes = 8, .pes_per_node = 2}, {.least_pes = 1}));
  EXPECT_THAT(nids(rig->places(apid)), UnorderedElementsAre(0, 0, 1, 1));
}

}  // namespace
}  // namespace psched::gang
