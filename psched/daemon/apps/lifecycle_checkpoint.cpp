// The actions of an application's way from running to its image alone, and back.

#include "psched/daemon/apps/lifecycle.h"

#include <csignal>
#include <utility>

namespace psched::daemon {

void Lifecycle::give_up_places(Application& app, const std::string& failure) {
  Runtime& runtime = runtime_of(app);
  AppRecord& record = app.record;
  if (!failure.empty()) {
    record.checkpoint.failure = failure;
    record.checkpoint.stored = RestartWhen::on_request;
  }
  // A runner does not wait for a restart.
  if (record.task) {
    record.aprun.reset();
    runtime.aprun.reset();
  }
  record.in_slices = app.in_slices(deps_.loop.now());
  record.suspension.checkpoint = record.suspension.shutdown = false;
  record.places.clear();
  record.pids.clear();
  runtime.roots.clear();
  runtime.reaped_cpu_time.reset();
  deps_.usage.end_slices(app.apid());
  deps_.scheduler.remove(record);
}

void Lifecycle::shelve(Application& app) {
  AppRecord& record = app.record;
  record.checkpoint.earlier_cpu_time = deps_.usage.of(app.apid()).cpu_time;
  record.needs_rebind = false;
  deps_.usage.set_memory(app.apid(), {});
  deps_.usage.set_asleep(app.apid(), false);
  deps_.apps.forget_team(app);
  deps_.apps.save(app);
  deps_.followers.announce(app.apid(), protocol::Change::suspended, describe_stored(record));
  deps_.changes.note();
  restorer_->take_stored(app);
}

void Lifecycle::take_restored(Application& app, const ApteamPtr& team) {
  CheckpointRecord& checkpoint = app.record.checkpoint;
  checkpoint.stored.reset();
  checkpoint.mark.clear();
  checkpoint.restored = true;
  deps_.apps.set_shepherd(app, team->record().roots.at(0));
  deps_.apps.save(app);
  release_holder(app);
  deps_.followers.announce(app.apid(), protocol::Change::resumed, "restarted from its image");
}

void Lifecycle::release_holder(Application& app) {
  const auto holder = std::exchange(app.record.checkpoint.holder, std::nullopt);
  if (const auto process = holder ? deps_.kernel.watch(*holder, [] {}) : nullptr)
    process->signal(SIGKILL);
}

}  // namespace psched::daemon
