#include "psched/daemon/apps/suspensions.h"

#include <utility>
#include <vector>

namespace psched::daemon {

Suspensions::Suspensions(Dependencies dependencies) : deps_(dependencies) {
  deps_.apps.on_removal([this](Apid apid) { graces_.erase(apid); });
}

void Suspensions::set(Application& app, Suspension suspension) {
  const bool was_suspended = std::exchange(app.record.suspension, suspension).any();
  deps_.apps.save(app);
  if (const auto grace = graces_.find(app.apid()); grace != graces_.end()) {
    if (!suspension.imposed()) grace->second.used_by_owner = false;
    if (was_suspended != suspension.any()) grace->second.timer.cancel();
  }
  if (was_suspended == suspension.any()) return;
  tell_scheduler(app);
  if (was_suspended) deps_.slices.request_rationed(app);
  if (was_suspended && app.state() == State::unmanaged) app.gang->team().freezer().thaw();
  deps_.followers.announce(app.apid(),
                           was_suspended ? protocol::Change::resumed : protocol::Change::suspended);
}

void Suspensions::set_by_batch_system(Application& app, bool on) {
  Suspension suspension = app.record.suspension;
  if (app.alive() && std::exchange(suspension.batch, on) != on) set(app, suspension);
}

void Suspensions::pause(Application& app, bool Suspension::*reason, bool on) {
  app.record.suspension.*reason = on;
  graces_.erase(app.apid());
  tell_scheduler(app);
}

void Suspensions::set_job(const std::string& job, bool on) {
  jobs_.erase(job);
  if (on) jobs_.insert(job);
  for (const auto& [apid, app] : deps_.apps.all()) {
    if (app.alive() && app.record.constraints.job == job)
      set_by_batch_system(deps_.apps.living(apid), on);
  }
}

bool Suspensions::grant_signal_grace(const Application& app, bool for_administrator) {
  constexpr auto kGrace = std::chrono::seconds(2);
  Grace& grace = graces_.try_emplace(app.apid(), deps_.loop).first->second;
  const bool limited = app.record.suspension.imposed() && !for_administrator;
  if (limited && std::exchange(grace.used_by_owner, true)) return false;
  grace.timer.after(kGrace, [this, &app] { tell_scheduler(app); });
  tell_scheduler(app);
  return true;
}

void Suspensions::tell_scheduler(const Application& app) {
  if (!is_scheduled(app.state())) return;
  const auto grace = graces_.find(app.apid());
  const bool in_grace = grace != graces_.end() && grace->second.timer.pending();
  deps_.scheduler.suspend(app.apid(), app.suspended() && !in_grace);
  deps_.changes.note();
}

}  // namespace psched::daemon
