// TCP on the loopback interface, with what a Unix socket gives for free: the user at the other end.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "kernel_iface/descriptor.h"

namespace psched::kernel {

struct LoopbackListener {
  Descriptor socket;
  std::uint16_t port = 0;

  // On a port of the kernel's choice. It has neither socket nor port if the interface is down.
  static LoopbackListener open();
};

// The owner of the socket at the other end of an accepted connection, unless that has been closed.
std::optional<uid_t> loopback_peer(int connection);

}  // namespace psched::kernel
