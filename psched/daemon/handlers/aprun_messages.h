// What an aprun says of its own application once that is posted. Each message is one event in its
// life.
#pragma once

#include <map>

#include "psched/daemon/apps/lifecycle.h"

namespace psched::daemon {

class AprunMessages {
 public:
  struct Dependencies {
    const Setup& setup;
    const Kernel& kernel;
    Changes& changes;
    AppTable& apps;
    Lifecycle& lifecycle;
  };

  explicit AprunMessages(Dependencies dependencies);

  void handle(const ClientPtr& client, const protocol::Reattach& request);
  void handle(const ClientPtr& client, const protocol::Join& news);
  void handle(const ClientPtr& client, const protocol::Started& news);
  void handle(const ClientPtr& client, const protocol::Finished& report);

 private:
  std::vector<int> our_pids(const Application& app, std::vector<int> theirs) const;

  Dependencies deps_;
  // Those that have sent `finished`, and are answered when the application is gone.
  std::multimap<Apid, ClientPtr> finishing_;
};

}  // namespace psched::daemon
