#include "psched/daemon/rpc/peer.h"

#include <sys/socket.h>

#include "config/error.h"
#include "kernel_iface/process.h"

namespace psched::daemon {

Peer Peer::of(int socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) {
    throw_errno("cannot tell who has connected");
  }
  // The first call only finds out how many there are.
  size = 0;
  getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
  std::vector<gid_t> groups(size / sizeof(gid_t));
  if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) groups.clear();
  groups.insert(groups.begin(), credentials.gid);
  return {credentials.pid, credentials.uid, std::move(groups),
          credentials.uid == 0 ? kernel::login_user(credentials.pid) : std::nullopt};
}

}  // namespace psched::daemon
