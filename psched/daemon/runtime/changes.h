// How a service says that it has changed something. The Reconciler then runs once, after the
// present task: the scheduler decides, the slicer is told, and the status is published.
#pragma once

#include <utility>
#include <vector>

#include "psched/daemon/rpc/client.h"
#include "psched/daemon/runtime/loop.h"

namespace psched::daemon {

class Changes {
 public:
  explicit Changes(Loop& loop) : loop_(loop) {}

  void note() {
    if (!std::exchange(pending_, true)) loop_.post([this] { reconcile_(); });
  }
  // The same, and runs `task` as soon as the scheduler has decided.
  void when_decided(Task task) {
    after_decision_.push_back(std::move(task));
    note();
  }
  // The same, and runs `task` when the slicer has acted on the outcome and readers can see it.
  void when_applied(Task task) {
    after_applying_.push_back(std::move(task));
    note();
  }
  void reply_when_applied(const ClientPtr& client, protocol::FromDaemon reply = protocol::Done{}) {
    when_applied([client, reply = std::move(reply)] { client->reply(reply); });
  }

 private:
  friend class Reconciler;

  Loop& loop_;
  Task reconcile_;
  bool pending_ = false;
  std::vector<Task> after_decision_;
  std::vector<Task> after_applying_;
};

}  // namespace psched::daemon
