// The size of every field that a client can send. What passes is quick to act on and small to keep,
// so the handlers need not count. docs/protocol.md lists the bounds.
#pragma once

#include <cstddef>

#include "psched/protocol/messages.h"

namespace psched::daemon {

// Any thread may call. The checks throw an Error that names the bound.
class RequestBounds {
 public:
  // A larger machine allows larger requests.
  explicit RequestBounds(std::size_t cpus);

  void check(const protocol::ToDaemon& request) const;
  void check(const gang::Request& request) const;

 private:
  void check_fields(const protocol::Post& post) const;
  void check_fields(const protocol::Started& news) const;
  void check_fields(const protocol::Submit& request) const;
  void check_fields(const protocol::DryRun& request) const;
  void check_fields(const protocol::Reserve& request) const;
  void check_pinned(const gang::Request& request) const;

  std::size_t most_parts_;
  std::size_t most_pes_;
  std::size_t most_listed_;
};

}  // namespace psched::daemon
