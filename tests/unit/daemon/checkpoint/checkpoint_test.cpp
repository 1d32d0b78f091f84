// Checkpoints and restarts, on the whole of the services. The tests play psched_criu.

#include "rig.h"

namespace psched::daemon {
namespace {

using protocol::CheckpointStage;

class CheckpointTest : public DaemonTest {
 public:
  FakeClientPtr ask_for(const Aprun& aprun, bool stop) {
    const std::size_t begun = images.runs.size();
    FakeClientPtr client = send_as(kAnn, protocol::Checkpoint{.apid = aprun.apid, .stop = stop});
    if (images.runs.size() > begun) report({.stage = CheckpointStage::ready});
    return client;
  }
  void report(const protocol::CheckpointNews& news) {
    ASSERT_FALSE(images.runs.back().closed);
    images.runs.back().tell(news);
    loop.run();
  }
  void finish_dump() {
    report({.stage = CheckpointStage::dumped});
    report({.stage = CheckpointStage::done,
            .bytes = kGiB,
            .memory = kMiB,
            .stays = {{kernel.spawn(0)}}});
  }
  void finish_restore() {
    report({.stage = CheckpointStage::done,
            .shepherd = {kernel.spawn(kAnn)},
            .pids = {8, 9},
            .stays = {{kernel.spawn(kAnn)}}});
  }
  Aprun stored() {
    Aprun aprun = launch();
    ask_for(aprun, true);
    finish_dump();
    EXPECT_EQ(state(aprun), "stored");
    return aprun;
  }
  // A detached job's task that writes to this file.
  Aprun task_with_output(protocol::OutputId output) {
    send_as(kAnn, protocol::Submit{{.request = wide(1), .programs = {"fit"}}});
    const auto [order, pid] = job_store.runners.back();
    Aprun aprun{send(connect(kAnn, pid), protocol::Reattach{order.apid}), order.apid};
    aprun.shepherd = kernel.spawn(kAnn, pid);
    send(aprun.client, protocol::Join{aprun.shepherd, protocol::ShepherdLinks{3, 4}, {output}});
    job_store.jobs.at(order.task.job).notes.push_back({order.apid, 0, loop.wall_now()});
    send(aprun.client, protocol::Started{{7}});
    loop.run(milliseconds(100));
    return aprun;
  }
  std::vector<protocol::OutputId> cut_after_reboot() {
    reboot();
    loop.run(seconds(1));
    return images.runs.back().order.restore.value().own_outputs;
  }
  void reboot() {
    storage.journal.clear();
    kernel.processes.clear();
    kernel.groups.clear();
    kernel.boot += '+';
    restart();
  }
};

TEST_F(CheckpointTest, OneThatEndsInADumpLeavesNoEarlierImageToComeBackFrom) {
  const Aprun aprun = launch();
  ask_for(aprun, false);
  finish_dump();
  ask_for(aprun, false);
  ASSERT_EQ(images.load().size(), 1);
  end(aprun.pid());
  EXPECT_EQ(images.load().size(), 0);
}

TEST_F(CheckpointTest, ItIsFrozenOnlyWhileCriuReadsIt) {
  const Aprun aprun = launch();
  const Aprun other = launch(kBob);
  const FakeClientPtr client = ask_for(aprun, false);
  for (int slice = 0; slice < 4; ++slice, loop.run(milliseconds(100)))
    EXPECT_TRUE(group(aprun).frozen && !group(other).frozen);
  end(other.pid());
  report({.stage = CheckpointStage::dumped});
  EXPECT_FALSE(group(aprun).frozen);
  EXPECT_FALSE(client->take<protocol::Done>());
  report({.stage = CheckpointStage::done});
  EXPECT_TRUE(client->take<protocol::Done>());
}

TEST_F(CheckpointTest, ARestartCutsBackTheOutputThatIsItsOwn) {
  ask_for(task_with_output(1), false);
  finish_dump();
  task_with_output(2);
  EXPECT_THAT(cut_after_reboot(), testing::ElementsAre(1));
}

TEST_F(CheckpointTest, OutputIsNotCutThatAnotherTaskOpensAfterTheImage) {
  ask_for(task_with_output(1), false);
  finish_dump();
  task_with_output(1);
  EXPECT_THAT(cut_after_reboot(), testing::IsEmpty());
}

TEST_F(CheckpointTest, OutputIsNotCutThatAnotherTaskOpensInMidDump) {
  ask_for(task_with_output(1), false);
  task_with_output(1);
  finish_dump();
  EXPECT_THAT(cut_after_reboot(), testing::IsEmpty());
}

TEST_F(CheckpointTest, ItsTerminalSuspensionEndsWithItsAprunThoughItIsPosted) {
  const Aprun aprun = launch();
  send(aprun.client, protocol::Suspend{aprun.apid, true, true});
  ask_for(aprun, true);
  finish_dump();
  send_as(kAnn, protocol::Restart{aprun.apid});
  EXPECT_EQ(state(aprun), "posted");
  end(aprun.pid());
  EXPECT_EQ(state(aprun), "restoring");
}

TEST_F(CheckpointTest, AnSrunThatRunsBeforeItsRestoreIsCompleteWaitsForThat) {
  const Aprun aprun = stored();
  end(aprun.pid());
  send_as(kAnn, protocol::Restart{aprun.apid});
  ASSERT_EQ(state(aprun), "restoring");
  const FakeClientPtr srun = send_as(
      kAnn, protocol::Post{.request = wide(1), .step = protocol::StepRequest{.job = aprun.apid}});
  loop.run(seconds(1));
  EXPECT_FALSE(srun->take<protocol::Failure>());
  finish_restore();
  loop.run(seconds(1));
  EXPECT_TRUE(srun->take<protocol::StepPlaced>());
}

TEST_F(CheckpointTest, ItIsOnRecordAsStoredUntilItsRestoreHasConsent) {
  const Aprun aprun = stored();
  send_as(kAnn, protocol::Restart{aprun.apid});
  bool was_stored = false;
  images.runs.back().on_consent = [&] { was_stored = storage.journal.at(aprun.apid).is_stored(); };
  finish_restore();
  EXPECT_TRUE(was_stored);
  EXPECT_FALSE(storage.journal.at(aprun.apid).is_stored());
}

TEST_F(CheckpointTest, AJobThatTheDiskRefusedIsStoredAtTheNextRestart) {
  const Aprun aprun = stored();
  end(aprun.pid());
  job_store.problem = "the disk is full";
  for (const bool crashes : {true, false}) {
    send_as(kAnn, protocol::Restart{aprun.apid});
    report({.stage = CheckpointStage::failed, .text = "it has no notes"});
    if (crashes) restart();
  }
  job_store.problem.clear();
  send_as(kAnn, protocol::Restart{aprun.apid});
  EXPECT_TRUE(job_store.jobs.contains(aprun.apid));
}

TEST_F(CheckpointTest, AJobWhoseImageIsDiscardedIsOverThoughThatWasNotStored) {
  const Aprun aprun = stored();
  end(aprun.pid());
  send_as(kAnn, protocol::Restart{aprun.apid});
  job_store.problem = "the disk is full";
  send_as(kAnn, protocol::Signal{aprun.apid, SIGKILL});
  restart();
  EXPECT_EQ(publisher.shown.jobs, 0U);
  EXPECT_TRUE(publisher.shown.posted.empty() && publisher.shown.launched.empty());
}

TEST_F(CheckpointTest, NothingIsStoppedThatIsNotOnRecord) {
  const Aprun aprun = launch();
  for (const bool of_store : {true, false}) {
    const FakeClientPtr client = ask_for(aprun, true);
    images.problem = of_store ? "no room" : "";
    storage.full = !of_store;
    finish_dump();
    EXPECT_THAT(client->text_of<protocol::Failure>(), HasSubstr(of_store ? "no room" : "records"));
    EXPECT_EQ(images.runs.back().consents, 1U);
    EXPECT_FALSE(group(aprun).frozen);
  }
}

TEST_F(CheckpointTest, ASignalInMidDumpIsNotLostToTheStop) {
  const Aprun aprun = launch();
  const FakeClientPtr client = ask_for(aprun, true);
  send_as(kAnn, protocol::Signal{aprun.apid, SIGTERM});
  EXPECT_TRUE(group(aprun).frozen);
  finish_dump();
  EXPECT_THAT(client->text_of<protocol::Failure>(), HasSubstr("signalled"));
  EXPECT_FALSE(group(aprun).frozen);
}

TEST_F(CheckpointTest, OneThatEndsInMidDumpLeavesNoImage) {
  const Aprun aprun = launch();
  const FakeClientPtr client = ask_for(aprun, true);
  end(aprun.pid());
  finish_dump();
  EXPECT_THAT(client->text_of<protocol::Failure>(), HasSubstr("has ended"));
  EXPECT_THAT(images.records, IsEmpty());
}

TEST_F(CheckpointTest, AUsersDumpsTakeTurnsAndShareTheirLimit) {
  configure("/Checkpoint/PerUserMB=3072");
  const Aprun first = launch();
  const Aprun second = launch();
  ask_for(first, false);
  ask_for(second, false);
  EXPECT_EQ(images.runs.size(), 1U);
  finish_dump();
  EXPECT_EQ(images.runs.at(1).order.dump.value().room, 2 * kGiB);
}

TEST_F(CheckpointTest, AStoredOneWaitsThroughRestartsAndRebootsUntilItIsAskedFor) {
  const Aprun aprun = stored();
  EXPECT_THAT(kernel.groups, IsEmpty());
  restart();
  EXPECT_EQ(state(aprun), "stored");
  reboot();
  EXPECT_EQ(state(aprun), "stored");
  EXPECT_GT(post().apid, aprun.apid);
  const FakeClientPtr client = send_as(kAnn, protocol::Restart{aprun.apid});
  finish_restore();
  EXPECT_EQ(client->take<protocol::Restarted>().value().detached.size(), 1U);
  EXPECT_EQ(state(aprun), "running");
  EXPECT_THAT(storage.accounts, IsEmpty());
}

TEST_F(CheckpointTest, ARestartThatFailsKeepsTheImage) {
  const Aprun aprun = stored();
  kernel.failing = {"make_groups"};
  EXPECT_THAT(send_as(kAnn, protocol::Restart{aprun.apid})->text_of<protocol::Failure>(),
              HasSubstr("make_groups broke"));
  kernel.failing.clear();
  const FakeClientPtr client = send_as(kAnn, protocol::Restart{aprun.apid});
  report({.stage = CheckpointStage::failed, .text = "no such file"});
  EXPECT_THAT(client->text_of<protocol::Failure>(), HasSubstr("no such file"));
  EXPECT_EQ(state(aprun), "stored");
  EXPECT_TRUE(images.records.contains(aprun.apid));
}

TEST_F(CheckpointTest, OneThatBecameAJobIsNeverRunTwice) {
  const Aprun aprun = stored();
  end(aprun.pid());
  send_as(kAnn, protocol::Restart{aprun.apid});
  report({.stage = CheckpointStage::failed, .text = "no such file"});
  reboot();
  EXPECT_THAT(publisher.shown.posted, testing::SizeIs(1));

  send_as(kAnn, protocol::Restart{aprun.apid});
  finish_restore();
  const protocol::SteerJob requeue{{aprun.apid}, protocol::JobOrder::requeue};
  EXPECT_THAT(send_as(kAnn, requeue)->text_of<protocol::Failure>(), HasSubstr("not kept"));
  end(storage.journal.at(aprun.apid).aprun.value().pid);
  loop.run(seconds(60));
  EXPECT_EQ(images.runs.size(), 3U);
  EXPECT_THAT(publisher.shown.posted, IsEmpty());
}

TEST_F(CheckpointTest, AJobSaysThatItIsStopped) {
  const Aprun aprun = stored();
  const auto reason = [&] {
    const protocol::QueryQueue query{{.ids = {aprun.apid}}};
    return send_as(kAnn, query)->take<protocol::Queue>().value().jobs.at(0).reason;
  };
  end(aprun.pid());
  send_as(kAnn, protocol::Restart{aprun.apid});
  finish_restore();
  EXPECT_EQ(reason(), "");
  ask_for(aprun, true);
  finish_dump();
  EXPECT_EQ(reason(), "checkpointed, until psmgr restart");
}

TEST_F(CheckpointTest, ARestartLiftsNoSuspensionAndDoesNotWaitForIt) {
  const Aprun aprun = launch();
  send_as(0, protocol::Suspend{aprun.apid, true});
  ask_for(aprun, true);
  finish_dump();
  EXPECT_TRUE(send_as(kAnn, protocol::Restart{aprun.apid})->take<protocol::Restarted>());
  EXPECT_EQ(state(aprun), "posted");
  send_as(0, protocol::Suspend{aprun.apid, false});
  EXPECT_EQ(state(aprun), "restoring");
}

TEST_F(CheckpointTest, OnlyAnEndDiscardsAStoredOne) {
  const Aprun aprun = stored();
  end(aprun.pid());
  EXPECT_TRUE(send_as(kAnn, protocol::Signal{aprun.apid, SIGUSR1})->take<protocol::Failure>());
  EXPECT_EQ(state(aprun), "stored");
  send_as(kAnn, protocol::Signal{aprun.apid, SIGTERM});
  EXPECT_EQ(state(aprun), "closed");
  EXPECT_THAT(images.records, IsEmpty());
  EXPECT_EQ(storage.accounts.at(0).cpus.size(), 2U);
}

TEST_F(CheckpointTest, ItsTimeRunsOnFromWhereItWas) {
  Aprun aprun = launch();
  loop.run(seconds(5));
  ask_for(aprun, true);
  finish_dump();
  loop.run(seconds(60));
  send_as(kAnn, protocol::Restart{aprun.apid});
  loop.run(seconds(60));
  finish_restore();
  loop.run(seconds(1));
  EXPECT_NEAR(to_seconds(in_slices(aprun)), 6, 0.1);
}

TEST_F(CheckpointTest, AShutdownCanBeCalledOff) {
  const Aprun aprun = launch();
  send_as(0, protocol::Checkpoint{});
  report({.stage = CheckpointStage::ready});
  finish_dump();
  const Aprun late = post();
  EXPECT_EQ(state(late), "posted");
  send_as(0, protocol::Restart{});
  EXPECT_EQ(state(aprun), "restoring");
  EXPECT_TRUE(late.client->take<protocol::Placed>());
}

}  // namespace
}  // namespace psched::daemon
