#include "rig.h"

namespace psched::daemon {
namespace {

using protocol::Notice;
using Launching = DaemonTest;

TEST_F(Launching, GoesFromPostToAccount) {
  Aprun aprun = post();
  EXPECT_EQ(aprun.client->take<protocol::Placed>().value().unified_group, "");  // Not for Ann.
  join(aprun);
  EXPECT_EQ(aprun.client->take<protocol::Start>().value().places.size(), 2);
  loop.run(milliseconds(20));
  EXPECT_TRUE(monitor.watched.contains(aprun.apid));  // Before it has named a PE.
  send(aprun.client, protocol::Started{{7, 8}});
  EXPECT_THAT(publisher.shown.launched.at(0).pids, ElementsAre(7, 8));

  loop.run(seconds(3) - milliseconds(20));
  kernel.cpu_time = seconds(5);
  end(aprun.shepherd);
  EXPECT_EQ(state(aprun), "awaiting_report");
  send(aprun.client, protocol::Finished{.status = 4});
  EXPECT_TRUE(aprun.client->take<protocol::Done>());
  const protocol::Account& account = storage.accounts.at(0);
  EXPECT_EQ(std::tie(account.ending, account.in_slices, account.cpu_time),
            std::tuple("exit 4", seconds(3), seconds(5)));
  EXPECT_TRUE(kernel.groups.empty() && storage.journal.empty() && monitor.watched.empty());
}

TEST_F(Launching, WritesEachStepDownBeforeTheKernelTakesIt) {
  kernel.paused = true;
  Aprun aprun = post();
  EXPECT_EQ(storage.journal.at(aprun.apid).team.freezer, "/app1");
  EXPECT_THAT(kernel.groups, IsEmpty());
  kernel.resume();
  loop.run();
  kernel.paused = true;
  join(aprun);
  EXPECT_EQ(storage.journal.at(aprun.apid).team.roots.at(0).pid, aprun.shepherd);
  EXPECT_THAT(group(aprun).members, IsEmpty());
}

TEST_F(Launching, AFailureAtAnyStepEndsTheApplicationWithTheReason) {
  for (const std::string call : {"plan_apteam", "make_groups", "child_of", "gather_roots"}) {
    kernel.failing = {call};
    Aprun aprun = post();
    join(aprun);
    EXPECT_THAT(aprun.client->text_of<Notice>(), HasSubstr(call + " broke"));
    end(aprun.pid());
    EXPECT_THAT(storage.accounts.back().ending, HasSubstr(call + " broke"));
    EXPECT_TRUE(kernel.groups.empty() && publisher.shown.launched.empty());
  }
}

TEST_F(Launching, AShepherdThatCannotBeWatchedEndsItWithTheReason) {
  Aprun aprun = post();
  kernel.failing = {"watch"};
  join(aprun);
  EXPECT_EQ(aprun.client->text_of<Notice>(), "watch broke");
  EXPECT_FALSE(kernel.processes.contains(aprun.shepherd));
}

TEST_F(Launching, AFailureBeforeItIsPostedIsARefusalThatUsesNoNumber) {
  kernel.failing = {"watch"};
  EXPECT_EQ(send_as(kAnn, protocol::Post{wide()})->text_of<protocol::Failure>(), "watch broke");
  kernel.failing.clear();
  EXPECT_THAT(send_as(kAnn, protocol::Post{wide(3)})->text_of<protocol::Failure>(),
              HasSubstr("-n 3"));
  EXPECT_EQ(launch().apid, Apid{1});
}

TEST_F(Launching, NothingIsMadeThatCannotBeWrittenDown) {
  storage.full = true;
  EXPECT_THAT(post().client->text_of<Notice>(), HasSubstr("cannot write"));
  EXPECT_THAT(kernel.groups, IsEmpty());
}

TEST_F(Launching, AnAprunThatNeverAnswersLosesItsPlaceUntilItDoes) {
  configure("/Gang/CpuOversubscription=1");
  Aprun silent = post();
  Aprun next = post(kBob);
  loop.run(seconds(9));
  EXPECT_EQ(state(next), "posted");
  loop.run(seconds(2));
  EXPECT_EQ(state(silent) + ' ' + state(next), "stalled inviting");

  join(silent);
  EXPECT_EQ(state(silent), "posted");
  end(next.pid());
  EXPECT_TRUE(silent.client->take<protocol::Start>());
  EXPECT_EQ(publisher.shown.counters.placed, 2);
}

TEST_F(Launching, APostFromInsideAnApplicationThatFitsIsAStep) {
  const pid_t inside = kernel.spawn(kAnn, launch().shepherd);
  const protocol::Post post{.request = {.parts = {gang::Part{}}}, .may_be_step = true};
  EXPECT_TRUE(send(connect(kAnn, inside), post)->take<protocol::StepPlaced>());
}

using Endings = DaemonTest;

TEST_F(Endings, AtItsTimeLimitItGetsSigtermAndThenItsGrace) {
  gang::Request request = wide();
  request.time = seconds(10);
  const Aprun aprun = start(kAnn, request);
  loop.run(seconds(10));
  EXPECT_THAT(kernel.processes.at(aprun.shepherd).signals, ElementsAre(SIGTERM));
  send_as(kAnn, protocol::Prioritize{aprun.apid, -1});  // Anything that saves the record.
  EXPECT_EQ(storage.journal.at(aprun.apid).termination_reason, "");
  loop.run(milliseconds(4999));
  EXPECT_EQ(state(aprun), "terminating");
  loop.run(milliseconds(1));
  end(aprun.pid());
  EXPECT_EQ(storage.accounts.at(0).ending, "it has used its --time of 10s");
}

TEST_F(Endings, AProcessThatWillNotDieHoldsNoPlaceAndIsTriedAgain) {
  configure("/Gang/CpuOversubscription=1");
  const Aprun stuck = launch();
  kernel.unkillable = true;
  end(stuck.pid());
  launch(kBob);
  loop.run(seconds(60));
  EXPECT_EQ(state(stuck), "draining");
  kernel.unkillable = false;
  loop.run(seconds(1));
  EXPECT_EQ(storage.accounts.at(0).ending, "aprun was killed");
}

TEST_F(Endings, ABrokenLimitEndsItAtOnce) {
  const Aprun aprun = launch();
  monitor.report({.memory = {{aprun.apid, {.resident = kGiB, .violation = "too much"}}},
                  .cpu_time = {{aprun.apid, {}}}});
  end(aprun.pid());
  EXPECT_EQ(aprun.client->text_of<Notice>(), "too much");
  EXPECT_EQ(storage.accounts.at(0).peak_memory, kGiB);
}

using Adoption = DaemonTest;

TEST_F(Adoption, ALaunchGoesOnWhereverACrashCutsIt) {
  for (int steps = 0; steps < 4; ++steps) {
    kernel.paused = steps == 0;
    Aprun aprun = post();
    kernel.paused = steps < 3;
    if (steps >= 2) join(aprun);
    kernel.paused = false;
    restart();
    reattach(aprun);
    if (aprun.client->take<protocol::Placed>()) join(aprun);
    EXPECT_TRUE(aprun.client->take<protocol::Start>()) << steps;
    send(aprun.client, protocol::Started{{7, 8}});
    EXPECT_EQ(state(aprun), "running");
    end(aprun.pid());
  }
}

TEST_F(Adoption, PesThatAreNamedBeforeTheApteamIsWholeAreNotStartedAgain) {
  Aprun aprun = post();
  join(aprun);
  kernel.paused = true;
  restart();
  reattach(aprun);
  send(aprun.client, protocol::Started{{7, 8}});
  kernel.resume();
  loop.run();
  EXPECT_EQ(state(aprun), "running");
  EXPECT_FALSE(aprun.client->take<protocol::Start>());
  EXPECT_EQ(group(aprun).bound_to.size(), 2);
}

TEST_F(Adoption, OneWhoseCpusAreGoneIsThawedAndCanOnlyBeSignalled) {
  const Aprun aprun = launch();
  group(aprun).frozen = true;
  setup.hardware.cpus.pop_back();
  restart();
  EXPECT_EQ(state(aprun), "unmanaged");
  EXPECT_FALSE(group(aprun).frozen);
  EXPECT_THAT(send_as(kAnn, protocol::Suspend{aprun.apid})->text_of<protocol::Failure>(),
              HasSubstr("only be signalled"));
  send_as(kAnn, protocol::Signal{aprun.apid, SIGUSR1});
  EXPECT_THAT(kernel.processes.at(aprun.shepherd).signals, ElementsAre(SIGUSR1));
}

TEST_F(Adoption, OneThatCannotBeWatchedIsThawedAndKeptForTheNextDaemon) {
  const Aprun aprun = launch();
  group(aprun).frozen = true;
  kernel.failing = {"watch"};
  restart();
  EXPECT_FALSE(group(aprun).frozen);
  kernel.failing.clear();
  restart();
  EXPECT_EQ(state(aprun), "running");
}

TEST_F(Adoption, OneWhoseAprunHasDiedMeanwhileIsKilled) {
  const Aprun aprun = launch();
  kernel.end(aprun.pid());
  restart();
  EXPECT_FALSE(kernel.processes.contains(aprun.shepherd));
  EXPECT_EQ(storage.accounts.size(), 1);
}

using JoiningLate = DaemonTest;

TEST_F(JoiningLate, AUsersApplicationStartsFirstAndIsMeasuredOnceItHasJoined) {
  const Aprun aprun = start();
  EXPECT_THAT(group(aprun).members, IsEmpty());
  EXPECT_FALSE(monitor.watched.contains(aprun.apid));
  loop.run(milliseconds(20));
  EXPECT_THAT(group(aprun).members, ElementsAre(aprun.shepherd));
  EXPECT_TRUE(monitor.watched.contains(aprun.apid));
}

TEST_F(JoiningLate, NotWithALimitOrUnderStrictTurns) {
  const Aprun limited = start(kAnn, {.parts = {{.pes = 1, .memory_per_pe = kGiB}}});
  EXPECT_THAT(group(limited).members, ElementsAre(limited.shepherd));
  configure("/Gang/StrictTurns=true");
  const Aprun strict = start();
  EXPECT_THAT(group(strict).members, ElementsAre(strict.shepherd));
}

TEST_F(JoiningLate, OneAtATime) {
  const Aprun first = start(kAnn, wide(1));
  const Aprun second = start(kAnn, wide(1));
  EXPECT_THAT(group(first).members, IsEmpty());
  EXPECT_THAT(group(second).members, ElementsAre(second.shepherd));
}

TEST_F(JoiningLate, ASuspensionIsAnsweredOnceItHasJoinedOrEnded) {
  const Aprun brief = start(kAnn, wide(1));
  const FakeClientPtr second = send_as(kAnn, protocol::Suspend{brief.apid, true});
  end(brief.pid());
  EXPECT_TRUE(second->take<protocol::Failure>());
  const Aprun lasting = start(kAnn, wide(1));
  const FakeClientPtr first = send_as(kAnn, protocol::Suspend{lasting.apid, true});
  EXPECT_THAT(first->received, IsEmpty());
  loop.run(milliseconds(20));
  EXPECT_TRUE(first->take<protocol::Done>() && group(lasting).frozen);
}

TEST_F(JoiningLate, TheNextDaemonMakesUpForIt) {
  const Aprun aprun = start();
  restart();
  loop.run(milliseconds(20));
  EXPECT_THAT(group(aprun).members, ElementsAre(aprun.shepherd));
}

TEST_F(JoiningLate, OneThatCannotJoinIsEndedWithTheReason) {
  kernel.failing = {"join"};
  const Aprun aprun = start();
  loop.run(milliseconds(20));
  EXPECT_THAT(aprun.client->text_of<protocol::Notice>(), HasSubstr("join broke"));
  EXPECT_FALSE(kernel.processes.contains(aprun.shepherd));
}

}  // namespace
}  // namespace psched::daemon
