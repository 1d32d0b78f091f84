#include "rig.h"

namespace psched::gang {
namespace {

// Two one-CPU gangs on CPU 0, and CPU 1 just fallen free.
std::pair<Apid, Apid> stack_two(Rig& rig) {
  const Apid first = rig.post(wide(1));
  const Apid leaving = rig.post(wide(1));
  const Apid third = rig.post(wide(1));
  rig.wait(milliseconds(20));
  rig.exit(leaving);
  EXPECT_EQ(rig.cpus(first), rig.cpus(third));
  return {first, third};
}

TEST(Balancer, PartsTwoGangsAtOnceWhenNoMemoryMoves) {
  Rig rig(uniform(1, 2), {"/Machine/NodeType=core"});
  stack_two(rig);
  EXPECT_THAT(rig.balance().at(0).why, HasSubstr("no memory has to move"));
  EXPECT_THAT(rig->parties(), SizeIs(1));
  EXPECT_EQ(rig.balancer.next_look(), std::nullopt);
}

TEST(Balancer, LeavesSleepersWhereTheyAreUntilOneWakes) {
  Rig rig(uniform(1, 2));
  const auto [first, third] = stack_two(rig);
  for (const Apid apid : {first, third}) rig->report_asleep(apid, true);
  rig.wait(seconds(60));
  EXPECT_THAT(rig.balance(), IsEmpty());
  rig->report_asleep(first, false);
  EXPECT_THAT(rig.balance(), ElementsAre(testing::Field(&migrate::Move::apid, first)));
}

TEST(Balancer, AmongManySleepersMovesOnlyAGangThatHasStayedAwake) {
  Rig rig(uniform(1, 16));
  std::vector<Apid> apids(17);
  for (Apid& apid : apids) apid = rig.post(wide(1));
  ASSERT_EQ(rig.cpus(apids.front()), rig.cpus(apids.back()));
  rig->report_asleep(apids.front(), true);
  rig.exit(apids[1]);
  rig.wait(seconds(1));
  EXPECT_THAT(rig.balance(), IsEmpty());
  // Long enough, unless the daemon is still finding sleepers.
  rig->report_time(apids.back(), milliseconds(200));
  rig.wait(milliseconds(900));
  EXPECT_THAT(rig.balance(), IsEmpty());
  rig.wait(seconds(1));
  EXPECT_THAT(rig.balance(), ElementsAre(testing::Field(&migrate::Move::apid, apids.back())));
}

TEST(Balancer, CanBeSwitchedOff) {
  Rig rig(uniform(1, 2), {"/Migrate/Enabled=false"});
  stack_two(rig);
  EXPECT_THAT(rig.balance(), IsEmpty());
}

TEST(Balancer, WaitsUntilAMoveIsWorthItsMeasuredCost) {
  const auto wait_for_move = [](bool after_a_slow_move) {
    Rig rig(uniform(2, 1));
    if (after_a_slow_move) rig.balancer.report(Apid{99}, true, kGiB, seconds(100), rig.now);
    const auto [first, third] = stack_two(rig);
    for (const Apid apid : {first, third}) rig->report_memory(apid, {{0, 2 * kGiB}});
    EXPECT_THAT(rig.balance(), IsEmpty());
    const Duration wait = rig.balancer.next_look().value_or(rig.now) - rig.now;
    rig.wait(wait);
    EXPECT_THAT(rig.balance(), SizeIs(1));
    return wait;
  };
  EXPECT_GT(wait_for_move(true), 10 * wait_for_move(false));
}

TEST(Balancer, LeavesPinnedGangsAndMovesMadeByHand) {
  Rig rig(uniform(2, 1));
  rig.post(one({.pinned = {{0}}}));
  const Apid moved = rig.post(wide(1));
  rig->begin_move(moved, rig->plan_move(moved, {0}));
  rig->end_move(moved, true);
  rig.balancer.report(moved, true, 0, milliseconds(1), rig.now);
  rig.wait(seconds(60));
  EXPECT_THAT(rig.balance(), IsEmpty());
}

TEST(Balancer, DrainsANodeEvenAgainstANodeList) {
  Rig rig(uniform(2, 2), {"/Migrate/Enabled=false"});
  const Apid listed = rig.post(on({0}, 2));
  rig->set_node_attributes(0, {.state = NodeState::admindown});
  EXPECT_THAT(rig.balance().at(0).why, HasSubstr("drained"));
  EXPECT_EQ(rig.nodes(listed), NodeSet{1});
}

TEST(Balancer, DrainsANodeEvenAgainstACpuList) {
  Rig rig(uniform(2, 2));
  const Apid pinned = rig.post(one({.pes = 2, .pinned = {{1}, {0}}}));
  rig->set_node_attributes(0, {.state = NodeState::admindown});
  EXPECT_THAT(rig.balance().at(0).why, HasSubstr("drained"));
  EXPECT_THAT(rig->places(pinned).at(0).cpus, ElementsAre(3));
  EXPECT_THAT(rig->places(pinned).at(1).cpus, ElementsAre(2));
}

TEST(Balancer, OpensAdjacentNodesForAnAcceleratedApplication) {
  Rig rig(uniform(3, 2), {kSpaceSharing});
  const Apid leaving = rig.post(wide(2));
  rig.post(wide(2));
  rig.exit(leaving);
  const Apid accelerated = rig.post(wide(4, {.accelerated = true}));
  EXPECT_FALSE(rig.launched(accelerated));
  rig.wait(seconds(5));
  EXPECT_THAT(rig.balance().at(0).why, HasSubstr("make room"));
  EXPECT_TRUE(rig.launched(accelerated));
}

TEST(Balancer, NeverMovesBackAndForthOnAnUnevenLoad) {
  Rig rig(uniform(2, 1));
  for (int count = 0; count < 3; ++count) rig.post(wide(1));
  for (int look = 0; look < 100; ++look) {
    rig.wait(seconds(10));
    ASSERT_THAT(rig.balance(), IsEmpty());
  }
}

}  // namespace
}  // namespace psched::gang
