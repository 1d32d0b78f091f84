// Requests to checkpoint and restart one application, a batch job's, or all.
#pragma once

#include "psched/daemon/apps/audit.h"
#include "psched/daemon/checkpoint/dumps.h"
#include "psched/daemon/checkpoint/restarts.h"
#include "psched/daemon/rpc/authority.h"

namespace psched::daemon {

class Checkpoints {
 public:
  struct Dependencies {
    const Kernel& kernel;
    const Authority& authority;
    Audit& audit;
    Changes& changes;
    SchedulerLink& link;
    AppTable& apps;
    Suspensions& suspensions;
    Dumps& dumps;
    Restarts& restarts;
  };

  explicit Checkpoints(Dependencies dependencies) : deps_(dependencies) {}

  void handle(const ClientPtr& client, const protocol::Checkpoint& request);
  void handle(const ClientPtr& client, const protocol::Restart& request);

 private:
  std::vector<Application*> select(const Client& client, std::optional<Apid> apid,
                                   const std::string& job);
  void hold_posted(bool on);
  protocol::Restarted restarted(const std::vector<Apid>& apids) const;

  Dependencies deps_;
};

}  // namespace psched::daemon
