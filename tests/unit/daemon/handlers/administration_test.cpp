#include "rig.h"

namespace psched::daemon {
namespace {

using Administering = DaemonTest;

TEST_F(Administering, ASettingOutlivesARestartOrSaysThatItMayNot) {
  send_as(0, protocol::SetParameter{"/Gang/SliceMs", "30"});
  storage.full = true;
  EXPECT_EQ(send_as(0, protocol::SetParameter{"/Gang/SliceMs", "40"})->text_of<protocol::Done>(),
            "a restart may undo this: the disk is full");
  EXPECT_EQ(publisher.shown.slice, milliseconds(40));
  restart();
  EXPECT_EQ(publisher.shown.slice, milliseconds(30));
}

TEST_F(Administering, WithoutTheDirectoryOnlyThoseWhoseNameMattersAreRefused) {
  directory.silent = true;
  launch();
  setup.configured.partitions["ours"] = {.nodes = {0}, .users = "1001"};
  restart();
  EXPECT_EQ(send_as(kBob, protocol::Post{wide(1)})->take<protocol::Failure>().value().cause,
            protocol::Cause::busy);
  EXPECT_TRUE(send_as(0, protocol::SetParameter{"/Gang/SliceMs", "30"})->take<protocol::Done>());
}

TEST_F(Administering, AUsersPostedApplicationsAreLimitedInSizeAsWellAsNumber) {
  configure("/Gang/CpuOversubscription=1");
  configure("/Global/PostedPerUser=100");
  launch();
  const gang::Part part{.memory_per_pe = kMiB, .pinned = {{0}}};
  const protocol::Post large{.request = {.parts = std::vector(128, part)},
                             .programs = std::vector(128, std::string(255, 'x'))};
  std::vector<FakeClientPtr> accepted;
  std::string refusal;
  while (refusal.empty())
    refusal = accepted.emplace_back(send_as(kBob, large))->text_of<protocol::Failure>();
  EXPECT_THAT(refusal, HasSubstr("programs, lists and labels"));
  EXPECT_LT(accepted.size(), 20);

  EXPECT_TRUE(send_as(kAnn, large)->take<protocol::Posted>());
  end(accepted.front()->peer().pid);
  EXPECT_TRUE(send_as(kBob, large)->take<protocol::Posted>());
}

TEST_F(Administering, AReleasedReservationEndsItsApplicationsAndThenGoes) {
  const ResId id = send_as(0, protocol::Reserve{.user = "1001", .request = wide()})
                       ->take<protocol::Reserved>()
                       .value()
                       .id;
  const FakeClientPtr client = connect(kAnn);
  send_as(0, protocol::Confirm{id, client->peer().pid});
  send(client, protocol::Post{wide()});
  EXPECT_EQ(publisher.shown.launched.at(0).resid, id);

  EXPECT_EQ(send_as(0, protocol::Release{id})->take<protocol::Released>().value().claims, 1);
  EXPECT_THAT(client->text_of<protocol::Notice>(), HasSubstr("0 released reservation"));
  EXPECT_THAT(client->text_of<protocol::Notice>(), HasSubstr("was released"));
  end(client->peer().pid);
  EXPECT_THAT(storage.inherited().reservations, IsEmpty());
}

TEST_F(Administering, APromiseLapsesByItself) {
  send_as(0, protocol::Reserve{.job = "5.sdb", .request = wide(), .promise_for = seconds(30)});
  loop.run(seconds(29));
  EXPECT_EQ(publisher.shown.reservations.size(), 1);
  loop.run(seconds(1));
  EXPECT_THAT(publisher.shown.reservations, IsEmpty());
}

TEST_F(Administering, AFollowerHearsOfEachChangeInOrder) {
  const FakeClientPtr follower = send_as(kBob, protocol::Follow{});
  const Aprun aprun = launch();
  send_as(kAnn, protocol::Suspend{aprun.apid});
  end(aprun.pid());
  std::vector<std::string_view> heard;
  while (const auto event = follower->take<protocol::Event>())
    heard.push_back(name_of(event->change));
  EXPECT_THAT(heard, ElementsAre("posted", "launched", "suspended", "ended"));
}

}  // namespace
}  // namespace psched::daemon
