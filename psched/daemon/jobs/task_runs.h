// Runs the tasks of jobs as applications. Of each job that is ready, the first waiting task is
// posted, and the scheduler says when it starts. A task gets its first process, the runner, when
// its application is placed. Where tasks are short, a slot is posted instead.
#pragma once

#include <map>
#include <vector>

#include "psched/daemon/apps/lifecycle.h"
#include "psched/daemon/jobs/slots.h"

namespace psched::daemon {

class TaskRuns final : public TaskOwner {
 public:
  struct Dependencies {
    const Loop& loop;
    const Kernel& kernel;
    Storage& storage;
    JobStore& store;
    const gang::Scheduler& scheduler;
    const allocations::Allocations& allocations;
    AppTable& apps;
    Lifecycle& lifecycle;
    JobTable& jobs;
    Prerequisites& prerequisites;
    Slots& slots;
  };

  explicit TaskRuns(Dependencies dependencies);

  // After adoption: reads the stored jobs, and works out what became of the runs under way.
  void restore();
  // Before each of the scheduler's decisions.
  void post_more();

  // Of a job, by the position of their tasks. Its slots are not among them.
  const std::map<unsigned, Apid>& applications_of(const Job& job) const;
  // For a job that has something new to wait for.
  void withdraw_posted(const Job& job);
  // For a job that has waiting tasks.
  Prerequisites::Wait wait_of(const Job& job) const;
  // Of the tasks that count as running, but wait for memory or have only an image. Empty if there
  // are none.
  std::string describe_halted(const Job& job) const;

  // Makes an attached job of an application, which `post` then posts. If either throws, as when its
  // owner has too many jobs, there is neither.
  void list(const AppRecord& record, const protocol::Listing& listing, const Task& post);
  // Makes a job of a stored application whose aprun has gone, unless it has one already.
  // Throws if its owner has too many.
  void detach(AppRecord& record);

  // Both do nothing for an application that is in no job.
  void add_step(const AppRecord& run, protocol::StepStatus step);
  void edit_step(const AppRecord& run, unsigned number,
                 const std::function<void(protocol::StepStatus&)>& edit);

  kernel::ProcessId start_runner(const AppRecord& run) override;
  void note_placed(const AppRecord& run) override;
  bool take_result(const AppRecord& run, const protocol::Use& reported) override;

 private:
  Job* job_of(const AppRecord& run);
  void store_attached(const Job& job);
  void restore_runs(Job& job, const std::map<Apid, unsigned>& adopted);
  // Those of runs that are over, which a crash has kept from being erased.
  void end_stale_images(const std::map<Apid, std::vector<const AppRecord*>>& adopted);
  void withdraw_needless(const Job& job);
  std::optional<unsigned> next_task(const Job& job) const;
  void post_next_task(Job& job);
  void settle(Job& job, unsigned position, RunOutcome outcome);

  Dependencies deps_;
  std::map<Apid, std::map<unsigned, Apid>> applications_;  // By job.
  std::set<Apid> unstored_;  // Jobs that began attached, and that the disk has refused so far.
  Apid last_inherited_apid_{};
};

}  // namespace psched::daemon
