// This program's end of its link to the daemon; see protocol/checkpoint.h.
#pragma once

#include <poll.h>
#include <unistd.h>

#include "kernel_iface/descriptor.h"
#include "psched/protocol/checkpoint.h"

namespace psched::criu {

// A daemon that has died is found out by the next two.
inline void tell_daemon(const protocol::CheckpointNews& news) {
  kernel::write_all(protocol::kNewsDescriptor, protocol::encode_news(news));
}

inline bool daemon_is_gone() {
  pollfd link{.fd = protocol::kNewsDescriptor, .events = POLLRDHUP};
  return poll(&link, 1, 0) > 0;
}

inline bool await_consent(int link = protocol::kNewsDescriptor) {
  char byte = 0;
  return read(link, &byte, 1) == 1;
}

}  // namespace psched::criu
