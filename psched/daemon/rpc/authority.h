// Who may do what.
#pragma once

#include <optional>
#include <string_view>

#include "gang/api/request.h"
#include "psched/daemon/rpc/peer.h"

namespace psched::daemon {

class Authority {
 public:
  // `owner` is whom the daemon runs as.
  explicit Authority(UserId owner) : owner_(owner) {}

  void set_admin_group(std::optional<gid_t> group) { admin_group_ = group; }
  bool is_administrator(const Peer& peer) const;

  // Both throw a Rejection.
  void require_administrator(const Peer& peer, std::string_view in_order_to) const;
  void require_owner(const Peer& peer, const gang::Posting& application) const;

 private:
  UserId owner_;
  std::optional<gid_t> admin_group_;
};

}  // namespace psched::daemon
