// Accepts connections, within each user's limit and the daemon's supply of descriptors.
#pragma once

#include <map>
#include <set>

#include "config/settings.h"
#include "psched/daemon/rpc/connection.h"
#include "psched/protocol/run_directory.h"

namespace psched::daemon {

class Server {
 public:
  Server(EventLoop& loop, const protocol::RunDirectory& directory, const Settings& settings,
         DescriptorBudget& descriptors, RequestBounds bounds, Connection::Handler handler);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  bool has_clients() const { return !clients_.empty(); }

 private:
  void accept_waiting();
  void admit(kernel::Descriptor& socket);

  std::string path_;
  const Settings& settings_;
  DescriptorBudget& descriptors_;
  Worker codec_{"codec"};
  Connection::Context context_;
  kernel::Descriptor listener_;
  Watch watch_;
  Timer retry_;
  std::map<UserId, UserQuota> quota_;
  std::set<std::shared_ptr<Connection>> clients_;
};

}  // namespace psched::daemon
