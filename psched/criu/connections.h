// An application's TCP connections. Closed in the ordinary way when it is stopped, they would keep
// their ports for a minute, and a restart in that time would fail.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <utility>
#include <vector>

#include "kernel_iface/descriptor.h"

namespace psched::criu {

class Connections {
 public:
  // Keeps it if it is one of those.
  void offer(kernel::Descriptor socket) {
    if (option_of(socket, SO_PROTOCOL) == IPPROTO_TCP && option_of(socket, SO_ACCEPTCONN) == 0)
      sockets_.push_back(std::move(socket));
  }

  bool empty() const { return sockets_.empty(); }

  // Each is reset at its last close. What it had not sent is in the image.
  void abort() {
    const linger at_once{.l_onoff = 1, .l_linger = 0};
    for (const kernel::Descriptor& socket : std::exchange(sockets_, {}))
      setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  }

 private:
  static int option_of(const kernel::Descriptor& socket, int name) {
    int value = 0;
    socklen_t size = sizeof value;
    getsockopt(socket.get(), SOL_SOCKET, name, &value, &size);
    return value;
  }

  std::vector<kernel::Descriptor> sockets_;  // Our own copies.
};

}  // namespace psched::criu
