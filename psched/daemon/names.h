// Users' and groups' names. A lookup may go over the network and hang there, so each runs on a
// thread of its own, and its answer is kept.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "psched/daemon/identity.h"
#include "psched/daemon/loop.h"

namespace psched::daemon {

// A user or a group. An id that has no name is called by its number.
struct Named {
  std::optional<std::uint32_t> id;  // None for a name that nobody has.
  std::string name;
  std::vector<std::string> groups;  // A user's.
};

// These block, and throw if the directory fails. Both take a name or a number.
Named look_up_user(const std::string& name);
Named look_up_group(const std::string& name);

class Names {
 public:
  // Runs on the loop, at once if the answer is known. It gets none if patience has run out.
  using Then = std::function<void(const std::optional<Named>&)>;

  explicit Names(Loop& loop);
  Names(const Names&) = delete;
  Names& operator=(const Names&) = delete;
  // Does not wait for the lookups under way.
  ~Names();

  // With the groups that the kernel says it has.
  void identify(const Peer& peer, Duration patience, Then then);
  // With the groups that a login would get.
  void find_user(const std::string& name, Duration patience, Then then);
  void find_group(const std::string& name, Duration patience, Then then);

 private:
  struct Waiter {
    Waiter(Loop& loop, Then task) : then(std::move(task)), deadline(loop) {}

    Then then;
    Timer deadline;
  };
  struct Question {
    std::optional<Named> answer;
    std::optional<Time> asked;
    bool under_way = false;
    std::list<Waiter> waiters;
  };
  struct Mailbox;

  void ask(const std::string& key, std::function<Named()> lookup, Duration patience, Then then);
  void start_lookup(const std::string& key, std::function<Named()> lookup);
  void answer(const std::string& key, const std::optional<Named>& found);

  Loop& loop_;
  std::shared_ptr<Mailbox> mailbox_;
  std::map<std::string, Question> questions_;
  unsigned under_way_ = 0;
};

}  // namespace psched::daemon
