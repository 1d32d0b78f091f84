// Runs each application's state machine (life.h): it takes events from the handlers, the scheduler
// and the kernel, and carries out the actions. Nothing else changes an application's state.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "psched/daemon/apps/account.h"
#include "psched/daemon/apps/app_table.h"
#include "psched/daemon/apps/binder.h"
#include "psched/daemon/apps/followers.h"
#include "psched/daemon/apps/scheduler_link.h"
#include "psched/daemon/gpus/gpu_inventory.h"
#include "psched/daemon/monitor/usage.h"
#include "psched/daemon/runtime/descriptor_budget.h"
#include "psched/daemon/runtime/kernel.h"
#include "psched/daemon/runtime/setup.h"
#include "psched/daemon/slicing/slice_requests.h"

namespace psched::daemon {

// What comes with an event. Each has only those that name it.
struct EventData {
  gang::Places places;        // placed
  gang::GpuIds gpus;          // placed, too
  pid_t shepherd = 0;         // shepherd_offered
  ApteamPtr team;             // gathered, found_running, restored
  std::vector<int> pids;      // pes_named
  int signal = 0;             // The three signals.
  std::string reason;         // told_to_end, failed, found_outside, not_restored
  protocol::Finished report;  // reported
};

// Whoever keeps the jobs. A detached job's task has no aprun until it is placed.
class TaskOwner : public Interface {
 public:
  virtual kernel::ProcessId start_runner(const AppRecord& run) = 0;
  // For an attached job, which needs no runner.
  virtual void note_placed(const AppRecord& run) = 0;
  // `run` has its account. False if that is not worth keeping: its task only has to wait longer.
  virtual bool take_result(const AppRecord& run, const protocol::Use& reported) = 0;
};

// Whoever brings stored applications back.
class Restorer : public Interface {
 public:
  // It has become stored, after a checkpoint or a restart that failed.
  virtual void take_stored(Application& app) = 0;
  // Its groups are made. The answer is Event::restored or Event::not_restored.
  virtual void restore(Application& app) = 0;
};

class Lifecycle {
 public:
  struct Dependencies {
    const Setup& setup;
    const Settings& settings;
    Loop& loop;
    Kernel& kernel;
    Storage& storage;
    DescriptorBudget& descriptors;
    Changes& changes;
    AppTable& apps;
    SchedulerLink& scheduler;
    SliceRequests& slices;
    UsageTable& usage;
    Binder& binder;
    Followers& followers;
    GpuInventory& gpus;
  };

  explicit Lifecycle(Dependencies dependencies) : deps_(dependencies) {}
  void set_task_owner(TaskOwner& owner) { task_owner_ = &owner; }
  void set_restorer(Restorer& restorer) { restorer_ = &restorer; }

  // Puts it on the posted list. Throws, changing nothing, if it could never be placed.
  Application& post(AppRecord record);
  // Takes over what an earlier daemon left in the journal.
  void adopt(AppRecord record);
  // For a job that runs outside psched; Event::found_placed then gathers it. Throws, changing
  // nothing, if the scheduler cannot take it.
  Application& take_found(AppRecord record);

  // An action that fails ends the application, with the reason, so this does not throw. An event
  // for an application that is gone is dropped.
  void feed(Apid apid, Event event, EventData data = {});
  // One that is stored keeps its image, and waits for another restart.
  void fail(Apid apid, std::string reason);
  // Runs `work` for an application, and ends that with the reason if it throws.
  void guard(Apid apid, const Task& work);
  // For one that has processes outside its cgroups.
  void bring_back_strays(Application& app);
  // For one that is joining its cgroups. Runs `task` once it has joined, or has ended.
  void after_joining(const Application& app, Task task);

  // Since this daemon started.
  std::uint64_t count_placed() const { return placed_; }
  std::uint64_t count_exited() const { return exited_; }

 private:
  // What is kept for an application only while this daemon runs.
  struct Runtime {
    Runtime(Loop& loop, DescriptorBudget::Lease lease)
        : descriptors(std::move(lease)), timer(loop), join_timer(loop) {}

    DescriptorBudget::Lease descriptors;
    std::unique_ptr<WatchedProcess> aprun;
    std::list<std::unique_ptr<WatchedProcess>> roots;
    // A state has at most one thing to wait for: the shepherd, the end of grace, or a last process.
    Timer timer;
    Timer join_timer;
    std::vector<Task> after_joining;
    // Of the children that aprun had reaped when the shepherd joined. What it reaps later also
    // covers the time that processes have spent outside the cgroups.
    std::optional<Duration> reaped_cpu_time;
    // It goes in the record only when the time of grace is up, or the guardian would kill at once.
    std::string grace_reason;
    bool lost_a_process = false;  // See Teardown.
    Ending ending;
  };
  struct Pending {
    Apid apid{};
    Event event{};
    EventData data;
  };

  // lifecycle.cpp
  void advance(Application& app, Event event, const EventData& data);
  void perform(Action action, Application& app, const EventData& data);
  Runtime& runtime_of(const Application& app) { return runtimes_.at(app.apid()); }
  bool watch_processes(const AppRecord& record, Runtime& runtime);

  // lifecycle_adoption.cpp
  void take_over(Application& app, const ApteamPtr& team);
  static void let_run_unsliced(const Application& app, const std::string& reason);

  // lifecycle_launch.cpp
  void plan_apteam(Application& app, const gang::Places& places, const gang::GpuIds& gpus);
  bool another_is_unconfined() const;
  void save_before_step(Application& app);
  void make_groups(Application& app);
  void send_invitation(const Application& app) const;
  void await_shepherd(const Application& app, Time since);
  void requeue(Application& app);
  void take_shepherd(Application& app, pid_t pid);
  void gather_roots(Application& app);
  void hand_to_slicer(Application& app, const ApteamPtr& team);
  void join(const Application& app);
  void stop_joining(Application& app);
  void take_charge(Application& app);
  void send_start(Application& app);
  void record_pes(Application& app, const std::vector<int>& pids);

  // lifecycle_checkpoint.cpp
  void give_up_places(Application& app, const std::string& failure);
  void shelve(Application& app);
  void take_restored(Application& app, const ApteamPtr& team);
  void release_holder(Application& app);

  // lifecycle_end.cpp
  void deliver_signal(const Application& app, int signal);
  void begin_grace(Application& app, const std::string& reason);
  void tell_reason(const Application& app, const std::string& reason) const;
  void note_report(const Application& app, const protocol::Finished& report);
  void leave_lists(Application& app);
  void destroy_apteam(const Application& app, Duration pause);
  void finish_teardown(Application& app, const Teardown& teardown, Duration pause);
  void explain_memory(Application& app);
  void write_account(Application& app);

  Dependencies deps_;
  TaskOwner* task_owner_ = nullptr;
  Restorer* restorer_ = nullptr;
  std::map<Apid, Runtime> runtimes_;
  // Events that actions cause wait here until the step that caused them is complete.
  std::deque<Pending> queue_;
  bool stepping_ = false;
  Apid last_unconfined_{};  // The latest to start before it had joined its cgroups.
  std::uint64_t placed_ = 0;
  std::uint64_t exited_ = 0;
};

}  // namespace psched::daemon
