// Takes an application over from an earlier daemon, at whatever point of its life that one died.

#include "psched/daemon/lifecycle.h"
#include "psched/daemon/log.h"

namespace psched::daemon {

void Lifecycle::adopt(Entry entry) {
  core_.archive.count_used(entry.posting.apid);
  if (entry.account) return core_.archive.add(*entry.account);
  DescriptorBudget::Lease descriptors;
  try {
    descriptors = core_.descriptors.for_adopted(entry.posting.uid,
                                                std::max<std::size_t>(entry.team.roots.size(), 1));
  } catch (const Error& error) {
    // It stays on the roll, for the guardian and the next daemon.
    log::warning("application {} is not adopted, and runs on unsliced: {}", entry.posting.apid,
                 error.what());
    if (!entry.holds.any()) kernel::Apteam(entry.team).freezer().thaw();
    return;
  }
  take_over(std::move(entry), std::move(descriptors));
}

void Lifecycle::take_over(Entry entry, DescriptorBudget::Lease descriptors) {
  // A step's tasks post again unless they have been started.
  const bool abandoned = !entry.aprun && entry.pids.empty();
  const bool was_launched = !entry.places.empty();
  Application& app = enlist(std::move(entry), std::move(descriptors));
  leave_posted_list(app, Phase::adrift);
  if (app.entry.aprun && app.entry.team.roots.empty())
    adopted_by_aprun_[app.entry.aprun->pid] = app.apid();
  app.start_sent = !app.entry.pids.empty();
  if (app.start_sent) {
    app.gang = std::make_shared<Gang>(app.apid(), std::make_shared<kernel::Apteam>(app.entry.team),
                                      app.entry.in_slices);
  }
  if (!watch_lifelines(app) || abandoned || app.entry.ended || !app.entry.verdict.empty()) {
    return end(app);
  }

  try {
    if (was_launched) {
      core_.jobs.admit(app.apid(), app.request(), app.entry.terms, /*force=*/true);
      core_.scheduler.adopt(app.entry.posting, app.entry.places, app.entry.in_slices);
    } else {
      core_.scheduler.post(app.entry.posting);
    }
  } catch (const Error& error) {
    if (!app.start_sent) return terminate(app, error.what());
    if (!app.entry.holds.any()) app.gang->team().freezer().thaw();
    return log::warning("application {} runs on unsliced: {}", app.apid(), error.what());
  }
  if (was_launched) {
    resume_launched(app);
  } else {
    app.phase = Phase::posted;
    ++posted_[app.uid()];
    admit(app);
  }
  if (!app.scheduled()) return;
  if (app.entry.holds.any()) core_.scheduler.suspend(app.apid(), true);
  try {
    if (app.entry.prime) core_.scheduler.prime(app.apid(), true);
  } catch (const Error& error) {
    app.entry.prime = false;
    log::warning("application {} is no longer prime: {}", app.apid(), error.what());
  }
}

void Lifecycle::resume_launched(Application& app) {
  app.phase = Phase::joining;
  app.entry.places = core_.scheduler.places(app.apid());
  if (app.start_sent) return joined(app, app.gang->shared_team());
  // The last daemon may have died before the apteam was whole, or after the PEs were forked.
  app.entry.unsettled = true;
  prepare(app);
}

std::optional<Apid> Lifecycle::unclaimed_by(kernel::ProcessId aprun) {
  const auto adopted = adopted_by_aprun_.extract(aprun.pid);
  const Application* app = adopted ? core_.find(adopted.mapped()) : nullptr;
  if (app == nullptr || app->entry.aprun != aprun || !app->clients.empty()) return std::nullopt;
  return app->apid();
}

}  // namespace psched::daemon
