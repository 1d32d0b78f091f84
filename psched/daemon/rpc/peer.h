// Who is asking, as the kernel says.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "config/units.h"

namespace psched::daemon {

// Stands for a user whom a batch system names, and this host cannot look up.
inline constexpr UserId kUnknownUser = UINT32_MAX;

struct Peer {
  pid_t pid = 0;
  UserId uid = 0;
  std::vector<gid_t> groups;    // Its own first.
  std::optional<UserId> login;  // Of root, who may be somebody else under sudo.

  static Peer of(int socket);
};

}  // namespace psched::daemon
