// Who is asking, as the kernel says, and what they are called.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/units.h"
#include "kernel_iface/process.h"

namespace psched::daemon {

// Stands for a user whom a batch system names, and this host cannot look up.
inline constexpr UserId kUnknownUser = UINT32_MAX;

struct Peer {
  pid_t pid = 0;
  UserId uid = 0;
  std::vector<gid_t> groups;  // Its own first.

  static Peer of(int socket);
  // Throws unless the process that connected is still there.
  kernel::Process process() const;
};

// Lookups may go over the network, so answers are kept for a while. An id that has no name is
// called by its number.
class Names {
 public:
  const std::string& user(UserId uid);
  std::vector<std::string> groups(const std::vector<gid_t>& gids);

  // By name or number.
  static std::optional<UserId> user_id(const std::string& name);
  static std::optional<gid_t> group_id(const std::string& name);
  static std::vector<gid_t> groups_of(UserId uid);

 private:
  void expire();

  std::map<UserId, std::string> users_;
  std::map<gid_t, std::string> groups_;
  Time filled_;
};

}  // namespace psched::daemon
