#include "psched/daemon/apps/binder.h"

#include <utility>

namespace psched::daemon {

void Binder::rebind(Application& app, Task then) {
  if (!app.move) app.record.needs_rebind = false;
  if (described_) return then();
  if (const auto busy = next_round_.find(app.apid()); busy != next_round_.end()) {
    return busy->second.push_back(std::move(then));
  }
  begin(app, {std::move(then)});
}

void Binder::begin(const Application& app, std::vector<Task> then) {
  next_round_[app.apid()];
  kernel_.rebind(app.gang->shared_team(), app.record.pids, app.record.places,
                 app.request().strict_memory, [this, apid = app.apid(), then = std::move(then)] {
                   std::vector<Task> waiting = std::move(next_round_.extract(apid).mapped());
                   const Application* same = apps_.find_sliced(apid);
                   if (same == nullptr) return;
                   if (!waiting.empty()) begin(*same, std::move(waiting));
                   for (const Task& task : then) task();
                 });
}

}  // namespace psched::daemon
