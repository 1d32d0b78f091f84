// Changes the width of malleable applications, for the scheduler or by hand.
#pragma once

#include <map>

#include "psched/daemon/apps/audit.h"
#include "psched/daemon/apps/binder.h"
#include "psched/daemon/apps/followers.h"
#include "psched/daemon/monitor/usage.h"
#include "psched/daemon/rpc/authority.h"
#include "psched/daemon/slicing/slice_requests.h"

namespace psched::daemon {

class Resizing {
 public:
  struct Dependencies {
    const Settings& settings;
    Loop& loop;
    const Authority& authority;
    Audit& audit;
    Changes& changes;
    gang::Scheduler& scheduler;
    AppTable& apps;
    UsageTable& usage;
    Binder& binder;
    SliceRequests& slices;
    Followers& followers;
  };

  explicit Resizing(Dependencies dependencies);

  void handle(const ClientPtr& client, const protocol::Resize& request);
  void handle(const ClientPtr& client, const protocol::Adapted& news);
  // The scheduler wants it to work in these places.
  void adapt(Application& app, const gang::Places& places);

 private:
  // Somebody who asked for a width, and is answered when the application has it.
  struct Asker {
    Asker(Loop& loop, ClientPtr who, unsigned wanted)
        : client(std::move(who)), pes(wanted), deadline(loop) {}

    ClientPtr client;
    unsigned pes;
    Timer deadline;
  };

  void take_places(Application& app, const gang::Places& places, Task then);
  void answer(Apid apid, const protocol::FromDaemon& reply);

  Dependencies deps_;
  std::map<Apid, Asker> askers_;
  std::map<Apid, unsigned> widths_;  // The PEs that each last said were at work.
};

}  // namespace psched::daemon
