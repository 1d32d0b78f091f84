// Brings stored applications back: it posts them again, and has each restored where it is placed.
// One that cannot be restored keeps its image, and waits to be asked again.
#pragma once

#include <map>
#include <vector>

#include "psched/daemon/apps/suspensions.h"
#include "psched/daemon/checkpoint/images.h"
#include "psched/daemon/checkpoint/observer.h"
#include "psched/daemon/jobs/task_runs.h"

namespace psched::daemon {

class Restarts final : public Restorer {
 public:
  struct Dependencies {
    const Setup& setup;
    Loop& loop;
    Kernel& kernel;
    Images& images;
    JobStore& job_store;
    Changes& changes;
    const gang::Scheduler& scheduler;
    const std::map<ResId, gang::Reservation>& reservations;
    SchedulerLink& link;
    AppTable& apps;
    Lifecycle& lifecycle;
    Suspensions& suspensions;
    TaskRuns& task_runs;
  };

  explicit Restarts(Dependencies dependencies);

  // It is stored, and may be on its way back already.
  void request(Application& app, Observer observer);

  void take_stored(Application& app) override;
  void restore(Application& app) override;

 private:
  void post(Application& app);
  void charge_memory(AppRecord& record) const;
  void start_criu(Application& app);
  void take_news(Apid apid, const protocol::CheckpointNews& news);
  void complete(Application& app, const protocol::CheckpointNews& news);
  void report_progress(Apid apid, const std::string& text);
  void report_result(Apid apid, bool succeeded, const std::string& text);

  Dependencies deps_;
  std::map<Apid, std::vector<Observer>> observers_;
  std::map<Apid, std::unique_ptr<CriuRun>> runs_;
};

}  // namespace psched::daemon
