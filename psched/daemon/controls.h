// What owners, administrators and batch systems can do to an application that lives.
#pragma once

#include "psched/daemon/lifecycle.h"

namespace psched::daemon {

class Controls {
 public:
  Controls(Core& core, Lifecycle& lifecycle) : core_(core), lifecycle_(lifecycle) {}

  void handle(const ClientPtr& client, const protocol::Signal& request);
  void handle(const ClientPtr& client, const protocol::Wake& news);
  void handle(const ClientPtr& client, const protocol::Suspend& request);
  void handle(const ClientPtr& client, const protocol::Prime& request);
  void handle(const ClientPtr& client, const protocol::Prioritize& request);

  void set_holds(Application& app, Holds holds);

 private:
  void let_it_hear(Application& app, int signal, const Peer& sender);
  void follow_holds(Application& app);
  Application& scheduled(Apid apid);

  Core& core_;
  Lifecycle& lifecycle_;
};

}  // namespace psched::daemon
