// Changes a job's name, time limit, throttle, priority or dependencies after its submission.
#pragma once

#include "psched/daemon/handlers/job_controls.h"

namespace psched::daemon {

class JobAmendments {
 public:
  struct Dependencies {
    JobStore& store;
    const Authority& authority;
    Audit& audit;
    Changes& changes;
    const allocations::Allocations& allocations;
    SchedulerLink& scheduler;
    AppTable& apps;
    JobTable& jobs;
    Prerequisites& prerequisites;
    TaskRuns& runs;
    const Slots& slots;
  };

  explicit JobAmendments(Dependencies dependencies) : deps_(dependencies) {}

  void handle(const ClientPtr& client, const protocol::AmendJob& request);

 private:
  // Returns the changes, in words.
  std::vector<std::string> edit(JobRecord& record, const protocol::AmendJob& request,
                                const Peer& sender) const;
  void set_time(gang::Posting& posting, Duration time, const Peer& sender) const;
  void refuse_circle(Apid job, const std::vector<protocol::Dependency>& dependencies) const;
  void amend_runs(const Job& job, const protocol::AmendJob& request);

  Dependencies deps_;
};

}  // namespace psched::daemon
