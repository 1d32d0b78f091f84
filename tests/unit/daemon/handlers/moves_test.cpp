#include "rig.h"

namespace psched::daemon {
namespace {

class Moving : public DaemonTest {
 public:
  Aprun aprun = launch(kAnn, wide(1));
  NodeSet home = gang::nodes_of(storage.journal.at(aprun.apid).places);
  protocol::Migrate away{aprun.apid, NodeSet{0, 1} - home};
};

TEST_F(Moving, ItIsFrozenUntilItHasArrivedThoughItIsSignalled) {
  kernel.paused = true;
  const FakeClientPtr asker = send_as(0, away);
  send_as(0, protocol::Signal{aprun.apid, SIGUSR1});
  loop.run(seconds(1));
  EXPECT_TRUE(group(aprun).frozen && asker->received.empty());
  kernel.resume();
  loop.run();
  EXPECT_THAT(asker->text_of<protocol::Done>(), HasSubstr("now runs on node"));
  EXPECT_FALSE(group(aprun).frozen);
  EXPECT_TRUE(gang::nodes_of(storage.journal.at(aprun.apid).places) == away.nodes);
}

TEST_F(Moving, OneThatCannotBeginLeavesItRunningWhereItWas) {
  kernel.failing = {"move"};
  EXPECT_THAT(send_as(0, away)->text_of<protocol::Failure>(), HasSubstr("move broke"));
  EXPECT_FALSE(group(aprun).frozen);
  EXPECT_TRUE(gang::nodes_of(publisher.shown.launched.at(0).places) == home);
}

TEST_F(Moving, ItsEndInMidMoveIsTheAnswer) {
  kernel.paused = true;
  const FakeClientPtr asker = send_as(0, away);
  end(aprun.pid());
  kernel.resume();
  loop.run();
  EXPECT_THAT(asker->text_of<protocol::Failure>(), HasSubstr("ended while it was being moved"));
  EXPECT_EQ(state(aprun), "closed");
}

TEST_F(Moving, AfterACrashInMidMoveItIsBoundToItsOldPlaces) {
  kernel.paused = true;
  send_as(0, away);
  kernel.paused = false;
  restart();
  EXPECT_TRUE(gang::nodes_of(group(aprun).bound_to) == home);
}

TEST_F(Moving, ADrainIsAnsweredWhenItHasMoved) {
  const FakeClientPtr asker = send_as(0, protocol::SetNodes{home, gang::NodeState::admindown});
  EXPECT_EQ(asker->take<protocol::Done>().value().text, "");
  EXPECT_EQ(publisher.shown.counters.migrations, 1);
}

class Resizes : public DaemonTest {
 public:
  Resizes() { send(aprun.client, protocol::Adapted{2}); }

  Aprun aprun = launch(kAnn, {.parts = {{.pes = 2}}, .least_pes = 1});
};

TEST_F(Resizes, AreAnsweredOnceTheApplicationIsBoundToItsNewWidth) {
  const FakeClientPtr asker = send_as(kAnn, protocol::Resize{aprun.apid, 1});
  EXPECT_EQ(aprun.client->take<protocol::Adapt>().value().places.size(), 1);
  EXPECT_THAT(asker->received, IsEmpty());
  send(aprun.client, protocol::Adapted{1});
  EXPECT_TRUE(asker->take<protocol::Done>());
  EXPECT_EQ(group(aprun).bound_to.size(), 1);
}

TEST_F(Resizes, ThatAreIgnoredFailAfterAWhile) {
  const FakeClientPtr asker = send_as(kAnn, protocol::Resize{aprun.apid, 1});
  loop.run(seconds(5));
  EXPECT_THAT(asker->text_of<protocol::Failure>(), HasSubstr("has not taken on 1 PE"));
}

TEST_F(Resizes, AFloodOfThemCostsTheKernelTwoRounds) {
  kernel.paused = true;
  kernel.rebinds = 0;
  for (int round = 0; round < 100; ++round) send(aprun.client, protocol::Adapted{2});
  kernel.resume();
  loop.run();
  EXPECT_EQ(kernel.rebinds, 2);
}

}  // namespace
}  // namespace psched::daemon
