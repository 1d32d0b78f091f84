// The steps of applications: it starts them, has srun's wait for each other, and records those in
// their job.
#pragma once

#include <list>
#include <map>

#include "psched/daemon/handlers/step_table.h"
#include "psched/daemon/jobs/task_runs.h"

namespace psched::daemon {

class Steps {
 public:
  struct Dependencies {
    const Setup& setup;
    const Settings& settings;
    Loop& loop;
    Kernel& kernel;
    const gang::Scheduler& scheduler;
    AppTable& apps;
    UsageTable& usage;
    const JobTable& jobs;
    TaskRuns& runs;
  };

  explicit Steps(Dependencies dependencies);

  // Without the steps whose apruns have gone, and without one that `caller` had before an exec.
  StepTable table_of(Application& app, const Ancestry& caller);
  // Both answer a Post: an aprun's that is to be a step, and one that has a StepRequest.
  void start(Client& client, Application& app, const Ancestry& caller, StepTable::Offer offer,
             const protocol::ProcessLimits& limits);
  void request(const ClientPtr& client, const Ancestry& caller, const protocol::Post& post);

  // For an aprun that asks for some of its application's GPUs. It waits for those as an srun does.
  void request_gpus(const ClientPtr& client, Application& app, const Ancestry& caller,
                    const protocol::Post& post);
  void handle(const ClientPtr& client, const protocol::JoinStep& request);
  void handle(const ClientPtr& client, const protocol::StepEnded& report);

  // Now and then, for the sruns that were killed.
  void review();

 private:
  struct Waiter {
    ClientPtr client;
    kernel::ProcessId aprun;
    std::optional<kernel::ProcessId> within;
    bool is_guest = false;
    gang::Request request;
    protocol::StepRequest wish;
    bool shares_gpus = false;
    Ancestry caller;  // Only of an aprun, whose CPUs are chosen as its options say.
  };

  Application& running_job(Apid id, UserId uid);
  protocol::StepPlaced placement(const Application& app, gang::Places places) const;
  void request_later(const ClientPtr& client, const Ancestry& caller, const protocol::Post& post);
  void start_or_wait(Application& app, const Waiter& waiter);
  bool try_start(Application& app, const Waiter& waiter);
  void start_waiting(Application& app);
  void forget_dead(Application& app, kernel::ProcessId also = {});
  void forget(Application& app, const RunningStep& step);

  Dependencies deps_;
  std::map<Apid, std::list<Waiter>> waiters_;  // In the order in which they came.
  std::vector<Task> early_;                    // Requests from jobs that are being restored.
  Timer retry_;
};

}  // namespace psched::daemon
