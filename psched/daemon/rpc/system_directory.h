// The Directory that the C library consults. Each lookup runs on a thread of its own, and its
// answer is kept.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "psched/daemon/rpc/directory.h"
#include "psched/daemon/runtime/loop.h"

namespace psched::daemon {

// These block, and throw if the directory fails. Both take a name or a number.
DirectoryEntry look_up_user(const std::string& name);
DirectoryEntry look_up_group(const std::string& name);

class SystemDirectory final : public Directory {
 public:
  explicit SystemDirectory(Loop& loop);
  // Does not wait for the lookups under way.
  ~SystemDirectory() override;

  void identify(const Peer& peer, Duration timeout, Then then) override;
  void find_user(const std::string& name, Duration timeout, Then then) override;
  void find_group(const std::string& name, Duration timeout, Then then) override;
  DirectoryEntry user_now(const std::string& name) override { return look_up_user(name); }
  DirectoryEntry group_now(const std::string& name) override { return look_up_group(name); }

 private:
  struct Waiter {
    Waiter(Loop& loop, Then task) : then(std::move(task)), deadline(loop) {}

    Then then;
    Timer deadline;
  };
  struct Lookup {
    std::optional<DirectoryEntry> answer;
    std::optional<Time> asked;
    bool under_way = false;
    std::list<Waiter> waiters;
  };
  struct Link;

  void ask(const std::string& key, std::function<DirectoryEntry()> lookup, Duration timeout,
           Then then);
  void start_lookup(const std::string& key, std::function<DirectoryEntry()> lookup);
  void answer(const std::string& key, const std::optional<DirectoryEntry>& found);

  Loop& loop_;
  std::shared_ptr<Link> link_;
  std::map<std::string, Lookup> lookups_;
  unsigned under_way_ = 0;
};

}  // namespace psched::daemon
