// Detached jobs, on the whole of the services.

#include "rig.h"

namespace psched::daemon {
namespace {

using protocol::After;
using protocol::JobOrder;
using protocol::JobWait;

class QueueTest : public DaemonTest {
 public:
  FakeClientPtr try_submit(const protocol::JobOptions& options, UserId uid = kAnn) {
    return send_as(uid, protocol::Submit{{.request = wide(1), .programs = {"fit"}}, options});
  }
  Apid submit(const protocol::JobOptions& options = {}, UserId uid = kAnn) {
    return try_submit(options, uid)->take<protocol::Submitted>().value().id;
  }
  protocol::JobStatus job(Apid id) {
    const protocol::JobFilter filter{
        .ids = {id}, .ended = true, .tasks = protocol::TaskDetail::all};
    return send_as(0, protocol::QueryQueue{filter})->take<protocol::Queue>().value().jobs.at(0);
  }
  std::string steer(Apid id, JobOrder order) {
    return send_as(kAnn, protocol::SteerJob{{id}, order})->text_of<protocol::Failure>();
  }

  void note(std::size_t runner, std::optional<int> status) {
    const protocol::RunnerOrder& order = job_store.runners.at(runner).order;
    job_store.jobs.at(order.task.job)
        .notes.push_back({order.apid, order.task.index.value_or(0), loop.wall_now(), status});
  }
  Aprun start_task(std::size_t runner) {
    const auto [order, pid] = job_store.runners.at(runner);
    Aprun aprun{send(connect(order.owner.uid, pid), protocol::Reattach{order.apid}), order.apid};
    join(aprun);
    EXPECT_TRUE(aprun.client->take<protocol::Start>());
    note(runner, std::nullopt);
    send(aprun.client, protocol::Started{{7}});
    return aprun;
  }
  void finish(const Aprun& aprun, int status) {
    send(aprun.client, protocol::Finished{status});
    end(aprun.pid());
  }
  void reboot() {
    storage.journal.clear();
    restart();
  }
  std::size_t started() const { return job_store.runners.size(); }
};

TEST_F(QueueTest, OnlyEnoughTasksToFillTheMachineAreApplications) {
  const Apid id = submit({.array = "1-100000"});
  EXPECT_EQ(started(), 4U);
  finish(start_task(0), 0);
  EXPECT_EQ(started(), 5U);
  EXPECT_EQ(job(id).waiting_indices, "6-100000");
  // Other work does not wait behind it.
  EXPECT_EQ(job(submit()).state, TaskState::running);
  EXPECT_GT(number(post().apid), 100'001U);
}

TEST_F(QueueTest, AnArrayKeepsToItsLimit) {
  const Apid id = submit({.array = "1-9%2"});
  EXPECT_EQ(started(), 2U);
  EXPECT_EQ(job(id).waits_for, JobWait::throttle);
}

TEST_F(QueueTest, EachRetryHasAnApidOfItsOwn) {
  const Apid id = submit({.retries = 1});
  finish(start_task(0), 3);
  finish(start_task(1), 4);
  EXPECT_EQ(started(), 2U);
  EXPECT_EQ(job_store.runners[0].order.apid, id);
  EXPECT_GT(job_store.runners[1].order.apid, id);
  EXPECT_EQ(job(id).status, 4);
}

TEST_F(QueueTest, ARunnerThatDiesBeforeTheStartCostsNoRunButIsNotTriedForEver) {
  const Apid id = submit();
  for (std::size_t runner = 0; runner < 3; ++runner) {
    EXPECT_EQ(job(id).state, TaskState::running);
    end(job_store.runners.at(runner).pid);
    loop.run(seconds(3));
  }
  EXPECT_EQ(job(id).state, TaskState::failed);
  EXPECT_EQ(job(id).tasks.at(0).runs, 0U);
}

TEST_F(QueueTest, AShortageFailsNoTaskAndIsTriedLessAndLessOften) {
  const Apid id = submit();
  for (const int pause : {2, 4, 8, 16, 30, 30}) {
    const auto [order, pid] = job_store.runners.back();
    Aprun runner{send(connect(kAnn, pid), protocol::Reattach{order.apid}), order.apid};
    join(runner);
    send(runner.client, protocol::Finished{.status = 1, .shortage = ENOSPC});
    loop.run(seconds(pause) - milliseconds(1));
    EXPECT_THAT(job(id).reason, HasSubstr("No space left"));
    loop.run(milliseconds(1));
  }
  finish(start_task(6), 0);
  EXPECT_EQ(job(id).state, TaskState::completed);
  EXPECT_EQ(job(id).tasks.at(0).runs, 1U);
  EXPECT_EQ(storage.accounts.size(), 1U);
  EXPECT_THAT(storage.journal, IsEmpty());
}

TEST_F(QueueTest, TasksWaitWhileTheJournalIsFull) {
  storage.full = true;
  const Apid id = submit();
  for (std::size_t runner = 0; runner < 5; ++runner) {
    end(job_store.runners.at(runner).pid);
    EXPECT_THAT(job(id).reason, HasSubstr("cannot write"));
    storage.full = runner < 4;
    loop.run(seconds(30));
  }
  finish(start_task(5), 0);
  EXPECT_EQ(job(id).state, TaskState::completed);
}

TEST_F(QueueTest, AnApidIsNotUsedAgainThoughItsUseWasNotStored) {
  const Apid id = submit();
  job_store.problem = "the disk is full";
  end(job_store.runners.at(0).pid);
  restart();
  EXPECT_GT(job_store.runners.at(1).order.apid, id);
}

TEST_F(QueueTest, AJobIsNumberedAfterThoseOfItsOwnersOtherDaemons) {
  job_store.last_shared_id = Apid(70);
  EXPECT_EQ(submit(), Apid(71));
}

TEST_F(QueueTest, AfterARebootTheNotesSayWhatHasRun) {
  const Apid id = submit({.array = "0-3"});
  for (const std::size_t runner : {0, 1, 2}) note(runner, std::nullopt);
  note(0, 5);
  note(1, 128 + SIGTERM);
  for (int reboots = 0; reboots < 2; ++reboots) {
    reboot();
    std::vector<TaskState> states;
    for (const protocol::TaskStatus& task : job(id).tasks) states.push_back(task.state);
    EXPECT_THAT(states, ElementsAre(TaskState::failed, TaskState::interrupted,
                                    TaskState::interrupted, TaskState::running));
  }
}

TEST_F(QueueTest, ARetryIsNotCountedTwiceIfTheLastChangesAreLost) {
  const Apid id = submit({.retries = 1});
  const Aprun first = start_task(0);
  note(0, 3);
  finish(first, 3);
  start_task(1);
  job_store.jobs.at(id).changes.clear();
  reboot();
  EXPECT_EQ(job(id).state, TaskState::interrupted);
  EXPECT_EQ(job(id).tasks.at(0).runs, 2U);
}

TEST_F(QueueTest, ACancelledRunIsNotRetriedAfterAReboot) {
  const Apid id = submit({.retries = 9});
  start_task(0);
  EXPECT_EQ(steer(id, JobOrder::cancel), "");
  reboot();
  EXPECT_EQ(job(id).state, TaskState::cancelled);
  EXPECT_THAT(steer(id, JobOrder::cancel), HasSubstr("is over"));
}

TEST_F(QueueTest, ARunnerThatComesAfterItsCancellationIsTold) {
  const Apid id = submit();
  send_as(kAnn, protocol::Signal{id, SIGTERM});
  const FakeClientPtr runner = connect(kAnn, job_store.runners.at(0).pid);
  EXPECT_TRUE(send(runner, protocol::Reattach{id})->take<protocol::Cancelled>());
}

TEST_F(QueueTest, ARequeuedTaskRunsAgainWhateverItsStatus) {
  const Apid id = submit();
  const Aprun first = start_task(0);
  steer(id, JobOrder::requeue);
  finish(first, 0);
  EXPECT_EQ(job(id).tasks.at(0).runs, 2U);
}

TEST_F(QueueTest, AHoldTakesItsTasksOffThePostedList) {
  configure("/Gang/CpuOversubscription=1");
  const Aprun other = launch(kBob);
  const Apid id = submit();
  EXPECT_EQ(job(id).waits_for, JobWait::room);
  steer(id, JobOrder::hold);
  finish(other, 0);
  EXPECT_EQ(started(), 0U);
  steer(id, JobOrder::release);
  EXPECT_EQ(job_store.runners.at(0).order.apid, id);
}

TEST_F(QueueTest, ALongChainIsCancelledWithItsFirstJob) {
  const Apid first = submit({.held = true});
  Apid last = first;
  for (int link = 0; link < 2000; ++link)
    last = submit({.dependencies = {{After::success, {last}}}});
  const FakeClientPtr waiter = send_as(kBob, protocol::AwaitJob{{last}});
  steer(first, JobOrder::cancel);
  EXPECT_EQ(waiter->take<protocol::JobEnded>().value().state, TaskState::cancelled);
}

TEST_F(QueueTest, AJobMayWaitForOneTaskOfAnother) {
  const Apid array = submit({.array = "5-6"});
  const Apid id = submit({.dependencies = {{After::success, {array, "6"}}}});
  finish(start_task(1), 0);
  EXPECT_EQ(job(id).state, TaskState::running);
  EXPECT_THAT(
      try_submit({.dependencies = {{After::end, {array, "7"}}}})->text_of<protocol::Failure>(),
      HasSubstr("its array is 5-6"));
}

TEST_F(QueueTest, AJobThatCannotBeStoredIsRefusedAndNeverRuns) {
  job_store.problem = "the disk is full";
  EXPECT_THAT(try_submit({})->text_of<protocol::Failure>(), HasSubstr("the disk is full"));
  EXPECT_EQ(started(), 0U);
}

TEST_F(QueueTest, EachUserMayHaveOnlySoManyJobs) {
  configure("/Global/PostedPerUser=1");
  submit({.held = true});
  EXPECT_THAT(try_submit({})->text_of<protocol::Failure>(), HasSubstr("/Global/PostedPerUser"));
  submit({}, kBob);
}

TEST_F(QueueTest, ALongListingComesInPages) {
  submit({.array = "1-5000", .held = true});
  submit({.held = true});
  protocol::QueryQueue query{{.tasks = protocol::TaskDetail::all}};
  std::size_t tasks = 0;
  do {
    const auto page = send_as(kBob, query)->take<protocol::Queue>().value();
    for (const protocol::JobStatus& one : page.jobs) tasks += one.tasks.size();
    EXPECT_LT(page.jobs.at(0).tasks.size(), 5000U);
    query.from = page.next;
  } while (query.from);
  EXPECT_EQ(tasks, 5001U);
}

}  // namespace
}  // namespace psched::daemon
