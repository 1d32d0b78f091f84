#include "psched/daemon/apps/followers.h"

#include <algorithm>

#include "psched/daemon/runtime/log.h"

namespace psched::daemon {

void Followers::handle(const ClientPtr& client, const protocol::Follow& request) {
  // Each event is encoded for each of them.
  constexpr std::ptrdiff_t kMostPerUser = 64;
  std::erase_if(followers_, [&](const Follower& follower) {
    return follower.client.expired() || follower.client.lock() == client;
  });
  if (std::ranges::count(followers_, client->peer().uid, &Follower::uid) >= kMostPerUser) {
    throw Rejection(protocol::Cause::busy,
                    "a user may follow events on at most {} connections; follow every application "
                    "on one",
                    kMostPerUser);
  }
  followers_.push_back({client, client->peer().uid, request.apid});
  client->reply(protocol::Done{});
}

void Followers::announce(Apid apid, protocol::Change change, const std::string& text) {
  log::debug("application {} {} {}", apid, name_of(change), text);
  std::erase_if(followers_, [](const Follower& follower) { return follower.client.expired(); });
  for (const Follower& follower : followers_) {
    const ClientPtr client = follower.client.lock();
    if (client && follower.only.value_or(apid) == apid) {
      client->tell(protocol::Event{apid, change, loop_.wall_now(), text});
    }
  }
}

}  // namespace psched::daemon
