#include "rig.h"

namespace psched::daemon {
namespace {

TEST_F(DaemonTest, WhatOthersDoIsRecordedAndToldToTheOwner) {
  const Aprun aprun = launch(kAnn, wide(1));
  const protocol::ToDaemon requests[] = {
      protocol::Suspend{.apid = aprun.apid, .reason = "why"},
      protocol::Suspend{.apid = aprun.apid, .on = false, .reason = "why"},
      protocol::Prioritize{aprun.apid, -1, "why"},
      protocol::Migrate{aprun.apid, {1}, "why"},
      protocol::SetNodes{.nodes = {0, 1}, .state = gang::NodeState::admindown, .reason = "why"},
      protocol::Signal{aprun.apid, SIGKILL, "why"}};
  for (const protocol::ToDaemon& request : requests) {
    storage.audit.clear();
    send_as(0, request);
    ASSERT_FALSE(storage.audit.empty()) << request.index();
    const protocol::AuditEntry& entry = storage.audit.back();
    EXPECT_EQ(std::tie(entry.by, entry.reason, entry.apid), std::tuple("0", "why", aprun.apid));
    EXPECT_EQ(aprun.client->text_of<protocol::Notice>(), "0 " + entry.action + ": why");
  }
  EXPECT_EQ(publisher.shown.nodes.at(1).drain.value().reason, "why");
}

TEST_F(DaemonTest, OwnersCannotFillTheAuditTrailAndRefusalsAreNotInIt) {
  const Aprun aprun = launch();
  send_as(kBob, protocol::Signal{aprun.apid, SIGKILL});
  send_as(kAnn, protocol::Suspend{aprun.apid});
  EXPECT_THAT(storage.audit, IsEmpty());
  for (int count = 0; count < 100; ++count) send_as(kAnn, protocol::Signal{aprun.apid, SIGUSR1});
  EXPECT_EQ(storage.audit.size(), 16U);
  EXPECT_FALSE(aprun.client->take<protocol::Notice>());
}

}  // namespace
}  // namespace psched::daemon
