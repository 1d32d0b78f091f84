// The actions for signals, for every way to end, and for the account.

#include "psched/daemon/apps/lifecycle.h"

#include <algorithm>
#include <csignal>

#include "config/spelling.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {

void Lifecycle::deliver_signal(const Application& app, int signal) {
  for (const auto& root : runtime_of(app).roots) {
    app.record.team.shepherd ? root->relay(signal) : root->signal(signal);
  }
  for (const kernel::ProcessId guest : app.record.team.guests) {
    if (const auto shepherd = deps_.kernel.watch(guest, [] {})) shepherd->relay(signal);
  }
}

void Lifecycle::tell_reason(const Application& app, const std::string& reason) const {
  log::info("{} application {} of {}: {}", app.record.posting.found ? "letting go of" : "ending",
            app.apid(), app.record.posting.user, reason);
  const std::optional<Duration>& limit = app.request().time;
  const bool is_late = limit && app.in_slices(deps_.loop.now()) >= *limit;
  app.tell(protocol::Notice{
      .text = reason,
      .fatal = true,
      .outgrown = is_late ? protocol::Outgrown::time : protocol::Outgrown::nothing});
}

void Lifecycle::begin_grace(Application& app, const std::string& reason) {
  Runtime& runtime = runtime_of(app);
  runtime.grace_reason = reason;
  runtime.timer.after(app.grace(deps_.settings),
                      [this, apid = app.apid()] { feed(apid, Event::over); });
  tell_reason(app, reason);
  deliver_signal(app, SIGTERM);
  if (!app.suspended()) deps_.slices.force(app);
}

void Lifecycle::note_report(const Application& app, const protocol::Finished& report) {
  Runtime& runtime = runtime_of(app);
  runtime.ending.report = report;
  // Where the apteam forgets the processes that have ended, their reaper still knows their time.
  if (!runtime.aprun || !runtime.reaped_cpu_time) return;
  if (const auto aprun = deps_.kernel.stat(app.record.aprun.value().pid)) {
    deps_.usage.count_cpu_time(app, aprun->children_cpu_time - *runtime.reaped_cpu_time);
  }
}

void Lifecycle::leave_lists(Application& app) {
  Runtime& runtime = runtime_of(app);
  AppRecord& record = app.record;
  if (!record.places.empty()) ++exited_;
  if (record.termination_reason.empty()) record.termination_reason = runtime.grace_reason;
  record.in_slices = app.in_slices(deps_.loop.now());
  runtime.ending.when = deps_.loop.wall_now();
  runtime.roots.clear();
  runtime.timer.cancel();
  stop_joining(app);
  release_holder(app);
  if (app.move) app.move->progress->abandoned = true;
  deps_.usage.end_slices(app.apid());
  deps_.scheduler.end(record);
  deps_.gpus.note_ending(record);
}

// A process takes a moment to die, and one in uninterruptible sleep may take for ever, so this
// tries again after ever longer pauses and never waits.
void Lifecycle::destroy_apteam(const Application& app, Duration pause) {
  deps_.kernel.destroy(app.record.team, app.gang ? app.gang->shared_team() : nullptr,
                       [this, apid = app.apid(), pause](const Teardown& teardown) {
                         if (Application* same = deps_.apps.find(apid))
                           finish_teardown(*same, teardown, pause);
                       });
}

void Lifecycle::finish_teardown(Application& app, const Teardown& teardown, Duration pause) {
  deps_.usage.count_cpu_time(app, teardown.cpu_time);
  AppRecord& record = app.record;
  if (teardown.killed_at_memory_limit && !std::exchange(record.out_of_memory, true) &&
      record.slurm_rules) {
    app.tell(oom_notice("a process", app.claimed_memory()));
  }
  if (std::string& reason = record.termination_reason;
      record.out_of_memory && !record.slurm_rules && reason.empty()) {
    reason = fmt::format("its PEs together went past their memory limit, -m {}; raise -m",
                         format_size(app.memory_claims().at(0)));
    app.tell(protocol::Notice{reason, true});
  }
  runtime_of(app).lost_a_process |= teardown.lost_a_process;
  if (teardown.gone) return feed(app.apid(), Event::destroyed);
  const Duration next = std::clamp<Duration>(pause * 2, Duration(200), std::chrono::seconds(1));
  runtime_of(app).timer.after(next, [this, &app, next] { destroy_apteam(app, next); });
}

void Lifecycle::explain_memory(Application& app) {
  const Runtime& runtime = runtime_of(app);
  const std::optional<protocol::Finished>& report = runtime.ending.report;
  AppRecord& record = app.record;
  if (!record.termination_reason.empty() || record.out_of_memory) return;
  if (runtime.lost_a_process && (!report || report->status == 128 + SIGKILL)) {
    record.out_of_memory = true;
    record.termination_reason =
        "the kernel killed it, as the machine or its submitter's cgroup was short of memory";
    return app.tell(protocol::Notice{.text = record.termination_reason, .urgent = true});
  }
  // A job is told once for all its tasks, by apwait and psview.
  if (!report || report->status != 0 || record.in_job() || record.slurm_rules) return;
  const Bytes peak = std::max(record.peak_memory, report->use.peak_memory);
  const std::string advice = protocol::advice_on_claim(app.claimed_memory(), peak);
  if (!advice.empty())
    app.tell(protocol::Notice{fmt::format("application {}: {}", app.apid(), advice)});
}

void Lifecycle::write_account(Application& app) {
  explain_memory(app);
  Ending& ending = runtime_of(app).ending;
  ending.cpu_time = deps_.usage.of(app.apid()).cpu_time;
  const protocol::Account& account = app.record.account.emplace(account_of(app, ending));
  const protocol::Use reported = ending.report ? ending.report->use : protocol::Use{};
  if (app.record.in_job() && !task_owner_->take_result(app.record, reported)) {
    deps_.storage.erase(app.apid());
  } else if (!app.record.awaits_runner()) {
    deps_.apps.save(app);
    deps_.storage.add(account);
  }
  deps_.followers.announce(app.apid(), protocol::Change::ended, account.ending);
}

}  // namespace psched::daemon
