// srun's steps, and the attached jobs that they may be in, on the whole of the services.

#include "rig.h"

namespace psched::daemon {
namespace {

using protocol::StepPlaced;
using protocol::StepRequest;

class StepsTest : public DaemonTest {
 public:
  Aprun post_job(const gang::Request& request = wide()) {
    const FakeClientPtr client = send_as(
        kAnn,
        protocol::Post{.request = request, .slurm_rules = true, .listing = protocol::Listing{}});
    return {client, client->take<protocol::Posted>().value().apid};
  }
  Aprun start_job() {
    Aprun job = post_job();
    join(job);
    send(job.client, protocol::Started{{7, 7}});
    return job;
  }
  // From a process inside the job, unless another parent is given.
  FakeClientPtr srun(const Aprun& job, unsigned pes, StepRequest wish = {.whole = false},
                     pid_t parent = 0) {
    wish.job = job.apid;
    return send(connect(kAnn, kernel.spawn(kAnn, parent != 0 ? parent : job.shepherd)),
                protocol::Post{.request = wide(pes), .step = wish});
  }
  void end_step(const Aprun& job, unsigned number) {
    send_as(kAnn, protocol::StepEnded{job.apid, number});
  }
  protocol::TaskStatus task_of(const Aprun& job) {
    const protocol::JobFilter filter{
        .ids = {job.apid}, .ended = true, .tasks = protocol::TaskDetail::all, .steps = true};
    return send_as(0, protocol::QueryQueue{filter})
        ->take<protocol::Queue>()
        .value()
        .jobs.at(0)
        .tasks.at(0);
  }
};

TEST_F(StepsTest, AStepWaitsForCpusAndANarrowOneMayPassIt) {
  const Aprun job = start_job();
  const auto first = srun(job, 1)->take<StepPlaced>().value();
  const FakeClientPtr whole = srun(job, 1, {});
  EXPECT_TRUE(whole->take<protocol::Waiting>());
  const auto second = srun(job, 1)->take<StepPlaced>().value();
  EXPECT_NE(first.start.places, second.start.places);
  EXPECT_TRUE(srun(job, 2, {.overlap = true})->take<StepPlaced>());
  end_step(job, 0);
  EXPECT_FALSE(whole->take<StepPlaced>());
  end_step(job, 1);
  EXPECT_EQ(whole->take<StepPlaced>().value().number, 3U);
}

TEST_F(StepsTest, AStepDoesNotWaitForTheOneThatItIsIn) {
  const Aprun job = start_job();
  const FakeClientPtr outer = srun(job, 1, {});
  EXPECT_TRUE(srun(job, 2, {}, outer->peer().pid)->take<StepPlaced>());
}

TEST_F(StepsTest, HoldsOutlastTheDaemonButNotTheirSrun) {
  const Aprun job = start_job();
  const FakeClientPtr holder = srun(job, 2);
  restart();
  const FakeClientPtr next = srun(job, 1);
  EXPECT_FALSE(next->take<StepPlaced>());
  end(holder->peer().pid);
  tick();
  EXPECT_EQ(next->take<StepPlaced>().value().number, 1U);
  EXPECT_EQ(task_of(job).steps.at(0).state, TaskState::cancelled);
  EXPECT_EQ(task_of(job).steps.at(1).state, TaskState::running);
}

TEST_F(StepsTest, OnlyItsOwnerMayStartOrEndAStep) {
  const Aprun job = start_job();
  srun(job, 2);
  EXPECT_THAT(send_as(kBob, protocol::Post{.request = wide(1), .step = StepRequest{job.apid}})
                  ->text_of<protocol::Failure>(),
              HasSubstr("another user's"));
  EXPECT_TRUE(send_as(kBob, protocol::StepEnded{job.apid, 0})->take<protocol::Failure>());
  EXPECT_EQ(task_of(job).steps.at(0).state, TaskState::running);
  EXPECT_THAT(srun(job, 3)->text_of<protocol::Failure>(), HasSubstr("More processors"));
}

TEST_F(StepsTest, AGuestBringsOnlyItsOwnChild) {
  const Aprun job = start_job();
  const FakeClientPtr guest = srun(job, 1, {}, kernel.spawn(kAnn));
  EXPECT_TRUE(guest->take<StepPlaced>().value().is_guest);
  EXPECT_TRUE(
      send(guest, protocol::JoinStep{job.apid, kernel.spawn(kAnn)})->take<protocol::Failure>());
  const pid_t shepherd = kernel.spawn(kAnn, guest->peer().pid);
  EXPECT_TRUE(send(guest, protocol::JoinStep{job.apid, shepherd})->take<protocol::Done>());
  EXPECT_EQ(storage.journal.at(job.apid).team.guests.at(0).pid, shepherd);
}

TEST_F(StepsTest, AnAttachedJobThatWaitsOutlastsTheDaemonAndIsToldOfItsCancellation) {
  gang::Request alone = wide();
  alone.exclusive = true;
  launch(kBob, alone);
  Aprun job = post_job();
  restart();
  reattach(job);
  EXPECT_EQ(task_of(job).state, TaskState::waiting);
  send_as(kAnn, protocol::SteerJob{{job.apid}, protocol::JobOrder::cancel});
  EXPECT_TRUE(job.client->take<protocol::Cancelled>());
  EXPECT_EQ(task_of(job).state, TaskState::cancelled);
  EXPECT_THAT(job_store.runners, IsEmpty());
}

TEST_F(StepsTest, AnAttachedJobNeverRunsAgain) {
  const Aprun killed = start_job();
  const Aprun lost = start_job();
  end(killed.pid());
  EXPECT_EQ(task_of(killed).state, TaskState::cancelled);
  storage.journal.clear();
  restart();
  EXPECT_EQ(task_of(lost).state, TaskState::interrupted);
  EXPECT_THAT(job_store.runners, IsEmpty());
}

}  // namespace
}  // namespace psched::daemon
