// Accepts connections, within each user's limit and the daemon's supply of descriptors.
#pragma once

#include <map>
#include <set>

#include "config/settings.h"
#include "psched/daemon/client.h"
#include "psched/protocol/run_directory.h"

namespace psched::daemon {

// Raises the limit on open files as far as we may, and returns it.
std::size_t raise_descriptor_limit();

class Server {
 public:
  Server(Loop& loop, const protocol::RunDirectory& directory, const Settings& settings,
         Client::Handler handler);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  bool has_clients() const { return !clients_.empty(); }

 private:
  void accept_waiting();
  void check_room(const Peer& peer);

  Loop& loop_;
  std::string path_;
  const Settings& settings_;
  Client::Handler handler_;
  std::size_t most_clients_;
  kernel::Descriptor listener_;
  Watch watch_;
  Timer retry_;
  std::map<UserId, Holdings> holdings_;
  std::set<ClientPtr> clients_;
};

}  // namespace psched::daemon
