// Takes in detached jobs.
#pragma once

#include "psched/daemon/handlers/applicants.h"
#include "psched/daemon/jobs/prerequisites.h"

namespace psched::daemon {

class Submissions {
 public:
  struct Dependencies {
    const Loop& loop;
    const Kernel& kernel;
    Storage& storage;
    JobStore& store;
    Changes& changes;
    const gang::Scheduler& scheduler;
    const allocations::Allocations& allocations;
    const Applicants& applicants;
    JobTable& jobs;
    Prerequisites& prerequisites;
  };

  explicit Submissions(Dependencies dependencies) : deps_(dependencies) {}

  void handle(const ClientPtr& client, const protocol::Append& request);
  void handle(const ClientPtr& client, const protocol::Submit& request);

 private:
  AppRecord draft_application(const Client& client, const protocol::Post& post) const;
  void acknowledge(const ClientPtr& client, Apid id, const std::string& problem);

  Dependencies deps_;
  std::vector<std::weak_ptr<Client>> appending_;
};

}  // namespace psched::daemon
