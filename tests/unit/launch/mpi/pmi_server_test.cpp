#include "psched/launch/mpi/pmi_server.h"

#include <gmock/gmock.h>

namespace psched::launch {
namespace {

class Pmi : public testing::Test {
 protected:
  // Every reply, as "RANK<LINE".
  std::string ask(unsigned rank, std::string_view bytes) {
    const PmiServer::Actions actions = server_.receive(rank, bytes);
    events = actions.events;
    std::string replies;
    for (const auto& reply : actions.replies) {
      replies += std::to_string(reply.rank) + "<" + reply.line;
    }
    return replies;
  }

  std::vector<MpiEvent> events;

 private:
  PmiServer server_{"world", {0, 1}};
};

TEST_F(Pmi, DescribesTheWorld) {
  EXPECT_EQ(ask(1, "cmd=init pmi_version=1 pmi_subversion=1\n"),
            "1<cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n");
  EXPECT_EQ(events.at(0).kind, MpiEvent::initialized);
  EXPECT_EQ(ask(1, "cmd=get_appnum\ncmd=get_my_kvsname\n"),
            "1<cmd=appnum appnum=1\n1<cmd=my_kvsname kvsname=world\n");
  EXPECT_EQ(ask(0, "cmd=get kvsname=world key=PMI_process_mapping\n"),
            "0<cmd=get_result rc=0 msg=success value=(vector,(0,1,2))\n");
}

TEST_F(Pmi, OneRankGetsWhatAnotherPutInPieces) {
  EXPECT_THAT(ask(1, "cmd=get kvsname=world key=k\n"), testing::HasSubstr("rc=-1"));
  EXPECT_EQ(ask(0, "cmd=put kvsname=world ke"), "");
  EXPECT_EQ(ask(0, "y=k value=a=b c\n"), "0<cmd=put_result rc=0 msg=success\n");
  EXPECT_EQ(ask(1, "cmd=get kvsname=world key=k\n"),
            "1<cmd=get_result rc=0 msg=success value=a=b c\n");
}

TEST_F(Pmi, ABarrierOpensForAllAtOnceAndCanBeUsedAgain) {
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(ask(1, "cmd=barrier_in\n"), "");
    EXPECT_EQ(ask(0, "cmd=barrier_in\n"), "1<cmd=barrier_out\n0<cmd=barrier_out\n");
  }
}

TEST_F(Pmi, AnAbortGetsNoReply) {
  EXPECT_EQ(ask(1, "cmd=abort exitcode=7\n"), "");
  EXPECT_EQ(events.at(0).kind, MpiEvent::aborted);
  EXPECT_EQ(events.at(0).code, 7);
}

TEST_F(Pmi, NamesCanBePublished) {
  ask(0, "cmd=publish_name service=s port=p\n");
  EXPECT_THAT(ask(1, "cmd=lookup_name service=s\n"), testing::HasSubstr("port=p"));
  ask(0, "cmd=unpublish_name service=s\n");
  EXPECT_THAT(ask(1, "cmd=lookup_name service=s\n"), testing::HasSubstr("rc=1"));
}

TEST_F(Pmi, WhatIsNotSupportedFailsInsteadOfHanging) {
  EXPECT_EQ(ask(0, "mcmd=spawn\nnprocs=1\nendcmd\n"),
            "0<cmd=spawn_result rc=-1 msg=not_supported\n");
  EXPECT_THAT(ask(0, "cmd=init pmi_version=2\n"), testing::HasSubstr("rc=-1"));
}

}  // namespace
}  // namespace psched::launch
