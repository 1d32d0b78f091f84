#include "psched/daemon/apps/floater.h"

#include <utility>

namespace psched::daemon {

Floater::Floater(Kernel& kernel, AppTable& apps, const Hardware& hardware)
    : kernel_(kernel), apps_(apps), described_(hardware.described) {
  apps.on_removal([this](Apid apid) { floated_.erase(apid); });
}

void Floater::follow(const gang::Timetable& timetable, const gang::TimetableChanges& changes) {
  if (described_) return;
  for (const gang::Timetable::Gang& gang : changes.gangs) to_check_.insert(gang.apid);
  std::erase_if(to_check_, [&](Apid apid) {
    const gang::Timetable::Gang* gang = timetable.find(apid);
    Application* app = apps_.find_sliced(apid);
    if (gang == nullptr || app == nullptr) return true;
    const AppRecord& record = app->record;
    // Nobody has said how wide a found job may become, so only turns keep it to its places.
    const CpuSet& pool =
        record.team.found && gang->independent ? record.team.found->all : gang->pool;
    // An OpenMP runtime that pins would bind new threads by the pool.
    if (pool == pool_of(apid) || !record.floats || record.pins_itself) return true;
    // Slurm has bound a step's tasks.
    if ((record.aprun || record.team.found) && !record.pids.empty() && !app->move && !app->joining)
      set_pool(*app, pool, [] {});
    return false;
  });
}

void Floater::put_back(Apid apid, Task then) {
  Application* app = apps_.find_sliced(apid);
  if (app == nullptr || !floated_.contains(apid)) return then();
  to_check_.insert(apid);
  set_pool(*app, {}, std::move(then));
}

CpuSet Floater::pool_of(Apid apid) const {
  const auto found = floated_.find(apid);
  return found == floated_.end() ? CpuSet() : found->second.pool;
}

void Floater::set_pool(Application& app, const CpuSet& pool, Task then) {
  // The next daemon will not know of the pool.
  if (!std::exchange(app.record.needs_rebind, true)) apps_.save(app);
  Floated& floated = floated_[app.apid()];
  floated.pool = pool;
  kernel_.set_pool(app.gang->shared_team(), app.record.pids, app.record.places, pool,
                   floated.threads, std::move(then));
}

}  // namespace psched::daemon
