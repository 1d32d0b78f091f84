// What owners and administrators can do to a live application: signal, suspend and rank it.
#pragma once

#include "psched/daemon/apps/audit.h"
#include "psched/daemon/apps/lifecycle.h"
#include "psched/daemon/apps/suspensions.h"
#include "psched/daemon/rpc/authority.h"

namespace psched::daemon {

bool asks_to_end(int signal);
// As "SIGTERM". Throws if there is no such signal.
std::string checked_signal_name(int signal);

class Controls {
 public:
  struct Dependencies {
    Kernel& kernel;
    const Authority& authority;
    Audit& audit;
    Changes& changes;
    gang::Scheduler& scheduler;
    AppTable& apps;
    Lifecycle& lifecycle;
    Suspensions& suspensions;
    SliceRequests& slices;
  };

  explicit Controls(Dependencies dependencies) : deps_(dependencies) {}

  void handle(const ClientPtr& client, const protocol::Signal& request);
  void handle(const ClientPtr& client, const protocol::Wake& news);
  void handle(const ClientPtr& client, const protocol::Suspend& request);
  void handle(const ClientPtr& client, const protocol::Prime& request);
  void handle(const ClientPtr& client, const protocol::Prioritize& request);
  // Without a reply.
  void signal(const Client& client, const protocol::Signal& request);
  // The same for its script alone, or for its steps. False if it has no such process.
  bool signal_part(const Client& client, Apid apid, const protocol::SteerJob& request);

 private:
  Application& owned(const Client& client, Apid apid) const;
  void record_signal(const Client& client, Application& app, const protocol::Signal& request) const;
  void give_time_to_handle(Application& app, int signal, const Peer& sender);

  Dependencies deps_;
};

}  // namespace psched::daemon
