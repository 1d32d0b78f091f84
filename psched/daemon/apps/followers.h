// The clients that follow applications' lives, and the events that they are sent.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "psched/daemon/rpc/client.h"

namespace psched::daemon {

class Followers {
 public:
  explicit Followers(Loop& loop) : loop_(loop) {}

  void handle(const ClientPtr& client, const protocol::Follow& request);
  void announce(Apid apid, protocol::Change change, const std::string& text = {});

 private:
  struct Follower {
    std::weak_ptr<Client> client;
    UserId uid = 0;
    std::optional<Apid> only;
  };

  Loop& loop_;
  std::vector<Follower> followers_;
};

}  // namespace psched::daemon
