#include "rig.h"

namespace psched::daemon {
namespace {

using Controlling = DaemonTest;

TEST_F(Controlling, OnlyTheOwnerAndAdministratorsMaySignal) {
  configure("/Global/AdminGroup=1003");
  const Aprun aprun = launch();
  for (const UserId uid : {kBob, kAnn, 1003U, 0U}) {
    const auto refusal =
        send_as(uid, protocol::Signal{aprun.apid, SIGURG})->take<protocol::Failure>();
    EXPECT_EQ(refusal.has_value(), uid == kBob);
  }
  EXPECT_EQ(kernel.processes.at(aprun.shepherd).signals.size(), 3);
}

TEST_F(Controlling, AFatalSignalWithdrawsOneThatHasNotStarted) {
  const Aprun aprun = post();
  send_as(kAnn, protocol::Signal{aprun.apid, SIGWINCH});
  EXPECT_EQ(state(aprun), "inviting");
  send_as(kAnn, protocol::Signal{aprun.apid, SIGINT});
  EXPECT_EQ(aprun.client->take<protocol::Cancelled>().value().signal, SIGINT);
}

TEST_F(Controlling, TheReplyToASuspensionComesWhenItIsFrozen) {
  const Aprun aprun = launch();
  EXPECT_TRUE(send_as(kAnn, protocol::Suspend{aprun.apid})->take<protocol::Done>());
  EXPECT_TRUE(group(aprun).frozen);
  restart();
  EXPECT_EQ(publisher.shown.launched.at(0).reason, "suspended by its owner, until psmgr resume");
  send_as(kAnn, protocol::Suspend{aprun.apid, false});
  EXPECT_FALSE(group(aprun).frozen);
}

TEST_F(Controlling, AnOwnerGetsOneShortRunOutOfAnAdministratorsSuspension) {
  const Aprun aprun = launch();
  send_as(0, protocol::Suspend{aprun.apid});
  const Duration before = in_slices(aprun);
  for (int round = 0; round < 3; ++round) {
    send_as(kAnn, protocol::Signal{aprun.apid, SIGTERM});
    loop.run(seconds(5));
  }
  EXPECT_EQ(in_slices(aprun) - before, seconds(2));
}

TEST_F(Controlling, SignalsWinAGangAHundredthOfTheTimeAtMost) {
  const Aprun pest = launch(kAnn);
  const Aprun other = launch(kBob);
  for (int round = 0; round < 1000; ++round) {
    send_as(kAnn, protocol::Signal{pest.apid, SIGURG});
    loop.run(milliseconds(60));
  }
  // Its ration of ten to start with, twelve more in a minute, and a slice that is under way.
  EXPECT_LE(in_slices(pest) - in_slices(other), 22 * milliseconds(50) + milliseconds(100));
}

TEST_F(Controlling, BeneathAPrimeApplicationOnlyThreeFatalSignalsGetASlice) {
  const Aprun pest = launch(kAnn);
  send_as(0, protocol::Prime{launch(kBob).apid});
  const Duration before = in_slices(pest);
  for (const int signal : {SIGURG, SIGTERM}) {
    for (int round = 0; round < 10; ++round) {
      send_as(kAnn, protocol::Signal{pest.apid, signal});
      loop.run(seconds(1));
    }
    EXPECT_EQ(in_slices(pest) - before, milliseconds(signal == SIGURG ? 0 : 150));
  }
}

}  // namespace
}  // namespace psched::daemon
