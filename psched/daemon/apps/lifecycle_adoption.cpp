// Takes an application over from an earlier daemon, at whatever point of its life that one died,
// or from its owner's shell.

#include "psched/daemon/apps/lifecycle.h"

#include <algorithm>

#include "psched/daemon/runtime/log.h"

namespace psched::daemon {

void Lifecycle::adopt(AppRecord record) {
  const Apid apid = record.posting.apid;
  deps_.storage.count_used(apid);
  if (record.account) return deps_.storage.add(*record.account);

  ApteamPtr team;
  bool lives = false;
  try {
    if (!record.pids.empty() && !record.is_stored()) team = deps_.kernel.open_apteam(record.team);
    const std::size_t roots = std::max<std::size_t>(record.team.roots.size(), 1);
    Runtime runtime(deps_.loop, deps_.descriptors.for_adopted(record.posting.uid, roots));
    lives = watch_processes(record, runtime);
    runtimes_.emplace(apid, std::move(runtime));
  } catch (const std::exception& error) {
    // It stays in the journal, for the guardian and the next daemon.
    log::warning("application {} is not adopted, and runs on unsliced: {}", apid, error.what());
    if (team && !record.suspension.any()) team->release();
    return;
  }

  if (record.is_stored() && record.termination_reason.empty()) {
    if (!lives) record.aprun.reset();
    deps_.usage.count_cpu_time(deps_.apps.add(std::move(record)), {});
    return feed(apid, Event::image_kept);
  }
  // A step's tasks post again unless they have been started.
  const bool abandoned = !record.aprun && record.pids.empty();
  if (lives) record.lose_daemon();
  const bool over = !lives || abandoned || record.ended || !record.termination_reason.empty();
  Application& app = deps_.apps.add(std::move(record));
  if (team) app.gang = std::make_shared<Gang>(apid, team, app.record.in_slices);
  over ? feed(apid, Event::over) : take_over(app, team);
}

Application& Lifecycle::take_found(AppRecord record) {
  const Apid apid = record.posting.apid;
  Runtime runtime(deps_.loop,
                  deps_.descriptors.for_application(record.posting.uid, record.team.roots.size()));
  if (!watch_processes(record, runtime)) throw Error("it has ended");
  deps_.scheduler.adopt(record);
  record.first_places = record.places;
  runtimes_.emplace(apid, std::move(runtime));
  return deps_.apps.add(std::move(record));
}

// `team` is null unless its PEs are known.
void Lifecycle::take_over(Application& app, const ApteamPtr& team) {
  const bool was_placed = !app.record.places.empty();
  try {
    was_placed ? deps_.scheduler.adopt(app.record) : deps_.scheduler.post(app.record);
  } catch (const std::exception& error) {
    return feed(app.apid(), team ? Event::found_outside : Event::failed, {.reason = error.what()});
  }
  if (!was_placed) return feed(app.apid(), Event::accepted);
  if (team) return feed(app.apid(), Event::found_running, {.team = team});
  // The last daemon may have died before the apteam was whole, or after the PEs were forked.
  app.record.needs_rebind = true;
  feed(app.apid(), Event::found_placed);
}

void Lifecycle::let_run_unsliced(const Application& app, const std::string& reason) {
  if (!app.suspended()) app.gang->team().release();
  log::warning("application {} runs on unsliced: {}", app.apid(), reason);
}

}  // namespace psched::daemon
