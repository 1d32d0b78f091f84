#include "psched/daemon/rpc/authority.h"

#include <algorithm>

#include "psched/daemon/runtime/rejection.h"

namespace psched::daemon {

bool Authority::is_administrator(const Peer& peer) const {
  return peer.uid == 0 || peer.uid == owner_ ||
         (admin_group_ && std::ranges::count(peer.groups, *admin_group_) > 0);
}

void Authority::require_administrator(const Peer& peer, std::string_view in_order_to) const {
  if (is_administrator(peer)) return;
  throw Rejection(protocol::Cause::denied,
                  "permission denied: only an administrator (root, or a member of "
                  "/Global/AdminGroup) may {}",
                  in_order_to);
}

void Authority::require_owner(const Peer& peer, const gang::Posting& application) const {
  if (application.uid == peer.uid || is_administrator(peer)) return;
  throw Rejection(protocol::Cause::denied,
                  "permission denied: application {} belongs to {}; ask them or an administrator",
                  application.apid, application.user);
}

}  // namespace psched::daemon
