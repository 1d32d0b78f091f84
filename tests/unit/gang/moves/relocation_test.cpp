#include "rig.h"

namespace psched::gang {
namespace {

TEST(PlanMove, KeepsWidthsAndLeavesPesThatCanStay) {
  Rig rig(uniform(4, 2));
  const Apid apid = rig.post(one({.pes = 2, .depth = 2, .nodes = NodeSet{1, 2}}));
  const Places to = rig->plan_move(apid, {2, 3});
  EXPECT_THAT(to.at(0).cpus, ElementsAre(6, 7));
  EXPECT_EQ(to.at(1), rig->places(apid)[1]);
}

TEST(PlanMove, MapsConfinedMemoryOneToOneAndInOrder) {
  Rig rig(uniform(4, 4));
  const Apid apid = rig.post(one({.pes = 5, .nodes = NodeSet{1, 2}}, {.strict_memory = true}));
  rig.post(on({2}, 3));
  EXPECT_THAT(nids(rig->plan_move(apid, {2, 3})), ElementsAre(2, 2, 2, 2, 3));
}

TEST(PlanMove, MapsSharedPinsOneToOne) {
  Rig rig(uniform(2, 2));
  const Places to = rig->plan_move(rig.post(one({.pes = 3, .pinned = {{0}, {0, 1}}})), {1});
  EXPECT_THAT(to.at(1).cpus, ElementsAre(2, 3));
  EXPECT_THAT(to.at(2).cpus, ElementsAre(2));
}

TEST(PlanMove, SaysWhyNot) {
  Rig rig(uniform(4, 2, kGiB), {kSpaceSharing});
  const Apid apid = rig.post(on({0}));
  rig.post(on({1}, 2));
  rig->report_memory(apid, {{0, 500 * kMiB}});
  rig->report_outside_memory({{2, 900 * kMiB}}, 0);
  const auto why = [&](const NodeSet& nodes) {
    return error_of([&] { rig->plan_move(apid, nodes); });
  };
  EXPECT_THAT(why({0}), HasSubstr("already"));
  EXPECT_THAT(why({1}), HasSubstr("free slot"));
  EXPECT_THAT(why({2}), HasSubstr("too full"));
  EXPECT_THAT(why({9}), HasSubstr("no node 9"));
  EXPECT_THAT(nids(rig->plan_move(apid, {2, 3})), ElementsAre(3));
}

TEST(Move, HoldsBothPlacesAndCanFail) {
  Rig rig(uniform(2, 1, kGiB));
  const Apid apid = rig.post(one({.memory_per_pe = 600 * kMiB}));
  rig->begin_move(apid, rig->plan_move(apid, {1}));
  const Apid waiting = rig.post(one({.memory_per_pe = 600 * kMiB}));
  EXPECT_EQ(rig.share(apid), 0);
  EXPECT_FALSE(rig.launched(waiting));
  rig->end_move(apid, false);
  rig.decide();
  EXPECT_EQ(rig.nodes(apid), NodeSet{0});
  EXPECT_EQ(rig.nodes(waiting), NodeSet{1});
}

}  // namespace
}  // namespace psched::gang
