// Changes the width of malleable applications, for the scheduler or by hand.
#pragma once

#include <map>

#include "psched/daemon/lifecycle.h"

namespace psched::daemon {

class Resizing {
 public:
  Resizing(Core& core, Lifecycle& lifecycle) : core_(core), lifecycle_(lifecycle) {}

  void handle(const ClientPtr& client, const protocol::Resize& request);
  void handle(const ClientPtr& client, const protocol::Adapted& news);
  void adapt(Application& app, const gang::Places& places);

 private:
  // Somebody who asked for a width, and is answered when the application has it.
  struct Asker {
    Asker(Loop& loop, ClientPtr who, unsigned wanted)
        : client(std::move(who)), pes(wanted), patience(loop) {}

    ClientPtr client;
    unsigned pes;
    Timer patience;
  };

  void take_places(Application& app, const gang::Places& places, Task then);
  void answer(Apid apid, const protocol::FromDaemon& reply);

  Core& core_;
  Lifecycle& lifecycle_;
  std::map<Apid, Asker> askers_;
};

}  // namespace psched::daemon
