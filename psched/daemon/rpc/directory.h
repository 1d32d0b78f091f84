// Users' and groups' names. A lookup may go over the network and hang there, so none is waited for.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "psched/daemon/rpc/peer.h"
#include "psched/daemon/runtime/interface.h"
#include "psched/daemon/runtime/rejection.h"

namespace psched::daemon {

// A user or a group. An id that has no name is called by its number.
struct DirectoryEntry {
  std::optional<std::uint32_t> id;  // None for a name that nobody has.
  std::string name;
  std::vector<std::string> groups;  // A user's, each by name and by number.
  std::string login;                // Who logged in, if that is somebody else.
};

// How long a request waits for a name: if it cannot do without, and if a number will do.
inline constexpr Duration kNameNeeded = std::chrono::seconds(30);
inline constexpr Duration kNameWanted = std::chrono::seconds(1);

class Directory : public Interface {
 public:
  // Runs on the loop, at once if the answer is known. It gets none once `timeout` has passed.
  using Then = std::function<void(const std::optional<DirectoryEntry>&)>;

  // With the groups that the kernel says it has.
  virtual void identify(const Peer& peer, Duration timeout, Then then) = 0;
  // Both take a name or a number. A user comes with the groups that a login would get.
  virtual void find_user(const std::string& name, Duration timeout, Then then) = 0;
  virtual void find_group(const std::string& name, Duration timeout, Then then) = 0;

  // These block, and throw if the directory fails. They are for start-up, when no client waits.
  virtual DirectoryEntry user_now(const std::string& name) = 0;
  virtual DirectoryEntry group_now(const std::string& name) = 0;
};

// What a lookup found, for a request that cannot do without. Throws a Rejection if it timed out.
inline const DirectoryEntry& answered(const std::optional<DirectoryEntry>& found) {
  if (found) return *found;
  throw Rejection(protocol::Cause::busy,
                  "the directory of users and groups does not answer; try again, or tell an "
                  "administrator");
}

}  // namespace psched::daemon
