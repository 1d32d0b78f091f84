// Orders of events that the simulation has found to strand an application, or to end it wrongly.

#include "rig.h"

namespace psched::daemon {
namespace {

using Stranding = DaemonTest;

TEST_F(Stranding, OneThatGetsItsFirstSliceInMidMoveStartsAfterIt) {
  // An independent gang whose pages stay runs while it moves.
  setup.hardware.cpus.back().numa = 0;
  kernel.can_share = gang::Sharing::equal;
  configure("/Machine/NodeType=core");
  const FakeClientPtr client =
      send_as(0, protocol::Post{.request = wide(1), .coupling = gang::Coupling::independent});
  Aprun aprun{client, client->take<protocol::Posted>().value().apid};
  send_as(0, protocol::Suspend{aprun.apid, true});
  join(aprun);
  const NodeSet away = NodeSet{0, 1} - gang::nodes_of(storage.journal.at(aprun.apid).places);
  kernel.paused = true;
  send_as(0, protocol::Migrate{aprun.apid, away});
  send_as(0, protocol::Suspend{aprun.apid, false});
  ASSERT_FALSE(group(aprun).frozen);
  EXPECT_FALSE(client->take<protocol::Start>());
  kernel.resume();
  loop.run();
  EXPECT_TRUE(gang::nodes_of(client->take<protocol::Start>().value().places) == away);
}

TEST_F(Stranding, AnAprunThatWasAwayLearnsThatItWasCancelled) {
  Aprun aprun = post();
  restart();
  send_as(kAnn, protocol::Signal{aprun.apid, SIGINT});
  reattach(aprun);
  EXPECT_EQ(aprun.client->take<protocol::Cancelled>().value().signal, SIGINT);
}

TEST_F(Stranding, AFullJournalIsNoReasonToKillWhatIsAdopted) {
  Aprun aprun = post();
  join(aprun);
  storage.full = true;
  send(aprun.client, protocol::Started{{7, 8}});
  restart();
  reattach(aprun);
  send(aprun.client, protocol::Started{{7, 8}});
  EXPECT_EQ(state(aprun), "running");
}

}  // namespace
}  // namespace psched::daemon
