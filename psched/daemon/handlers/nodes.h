// Nodes' states, roles and labels: changing them, and keeping them over a restart.
#pragma once

#include <map>

#include "psched/daemon/apps/audit.h"
#include "psched/daemon/handlers/moves.h"
#include "psched/daemon/storage/saved_state.h"

namespace psched::daemon {

class Nodes {
 public:
  struct Dependencies {
    const Authority& authority;
    const Loop& loop;
    Audit& audit;
    SavedState& saved;
    gang::Scheduler& scheduler;
    const AppTable& apps;
    Moves& moves;
  };

  // Puts in force what was set under an earlier daemon.
  explicit Nodes(Dependencies dependencies);

  void handle(const ClientPtr& client, const protocol::SetNodes& request);

 private:
  void record(const Client& client, const protocol::SetNodes& request);
  void report_drain(const ClientPtr& client, const NodeSet& nodes);

  Dependencies deps_;
};

}  // namespace psched::daemon
