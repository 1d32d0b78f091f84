// The second half of an application's life: signals, every way to end, and its account.

#include <csignal>

#include "config/spelling.h"
#include "kernel_iface/clock.h"
#include "psched/daemon/lifecycle.h"
#include "psched/daemon/log.h"

namespace psched::daemon {
namespace {

// aprun's status is its own to choose, but the words in the accounts are ours.
std::optional<std::string> reported_ending(const protocol::Finished& report) {
  if (report.status < 0 || report.status > UINT8_MAX) return std::nullopt;
  const bool believable =
      (report.status == 1 && report.ending == "launch failed") ||
      (report.status > 128 && report.ending == fmt::format("signal {}", report.status - 128));
  return believable ? report.ending : fmt::format("exit {}", report.status);
}

std::string how_it_ended(const Application& app) {
  if (!app.entry.verdict.empty()) return app.entry.verdict;
  if (app.report) return reported_ending(*app.report).value_or("aprun gave no status");
  if (app.entry.ended && app.clients.empty()) return "ended while the daemon was down";
  if (!app.entry.aprun) return app.start_sent ? "its tasks ended" : "withdrawn before it started";
  return app.start_sent ? "aprun was killed" : "withdrawn before it started";
}

protocol::Account account_of(const Application& app) {
  const Entry& entry = app.entry;
  protocol::Account account{.apid = app.apid(),
                            .uid = app.uid(),
                            .user = entry.posting.user,
                            .job = entry.terms.job,
                            .command = app.command(),
                            .pes = app.request().pes(),
                            .nodes = gang::nodes_of(entry.places),
                            .cpus = gang::cpus_of(entry.places),
                            .posted = entry.posted,
                            .ended = entry.ended.value_or(app.left_lists),
                            .time_limit = app.request().time,
                            .in_slices = entry.in_slices,
                            .cpu_time = app.cpu_time,
                            .peak_memory = entry.peak_memory,
                            .migrations = entry.migrations,
                            .ending = how_it_ended(app)};
  if (entry.started) account.started = entry.posted + (*entry.started - entry.posting.posted);
  if (app.report && reported_ending(*app.report)) account.status = app.report->status;
  return account;
}

}  // namespace

void Lifecycle::hurry(Application& app) {
  if (app.phase != Phase::launched || app.entry.holds.any()) return;
  if (!core_.scheduler.displaced(app.apid())) force_slice(app);
}

void Lifecycle::hurry_on_request(Application& app) {
  if (take_from_ration(app.uid())) hurry(app);
}

// Each such slice is time that others lose, so over the long run they come to a hundredth.
bool Lifecycle::take_from_ration(UserId uid) {
  constexpr Duration kEarnsOne = std::chrono::seconds(5);
  constexpr int kRation = 10;
  if (uid == geteuid()) return true;
  const Time now = kernel::now();
  Time& whole = ration_whole_[uid];
  if (whole - now > (kRation - 1) * kEarnsOne) return false;
  whole = std::max(whole, now) + kEarnsOne;
  return true;
}

void Lifecycle::force_slice(Application& app) {
  // Thawed in mid-move, it would run on pages and CPUs that are changing under it.
  if (app.move) {
    app.signalled_in_move = true;
    return;
  }
  core_.for_slicer.hurried.push_back(app.apid());
  core_.changed();
}

void Lifecycle::deliver(Application& app, int signal) {
  for (const Lifeline& root : app.roots) {
    app.entry.team.shepherd ? root.process.queue_signal(protocol::relay_signal(), signal)
                            : root.process.signal(signal);
  }
}

void Lifecycle::terminate(Application& app, const std::string& reason, bool gracefully) {
  if (!app.alive() || (gracefully && app.kill_timer.pending())) return;
  log::info("ending application {} of {}: {}", app.apid(), app.entry.posting.user, reason);
  app.tell(protocol::Notice{reason, true});
  if (!gracefully || !app.start_sent) {
    app.entry.verdict = reason;
    return end(app);
  }
  // Not on the roll yet: the guardian would take it as an order to kill.
  app.sentence = reason;
  deliver(app, SIGTERM);
  if (!app.entry.holds.any()) force_slice(app);
  app.kill_timer.after(std::chrono::seconds(core_.settings.kill_grace_seconds),
                       [this, &app] { end(app); });
}

void Lifecycle::end(Application& app) {
  if (!app.alive()) return;
  const Apid apid = app.apid();
  if (app.scheduled()) core_.scheduler.exit(apid);
  if (!app.entry.places.empty()) ++core_.counters.exited;
  leave_posted_list(app, Phase::ending);
  if (app.entry.verdict.empty()) app.entry.verdict = app.sentence;
  app.entry.in_slices = app.in_slices(kernel::now());
  app.left_lists = kernel::wall_now();
  app.roots.clear();
  app.kill_timer.cancel();
  app.reprieve.cancel();
  app.join_timer.cancel();
  if (app.move) app.move->abandoned = true;
  core_.slices.forget(apid, kernel::now());
  core_.changed();

  core_.jobs.release(apid);
  if (const auto waiting = waiting_for_job_.extract(app.entry.terms.job)) {
    for (const Apid next : waiting.mapped()) {
      if (Application* other = core_.find(next); other != nullptr && other->alive()) admit(*other);
    }
  }

  dissolve(app, {});
}

void Lifecycle::readmit_all() {
  for (const auto& [job, waiting] : std::exchange(waiting_for_job_, {})) {
    for (const Apid apid : waiting) {
      if (Application* app = core_.find(apid); app != nullptr && app->alive()) admit(*app);
    }
  }
}

// A process takes a moment to die, and one in uninterruptible sleep may take for ever, so this
// tries again after ever longer pauses and never waits.
void Lifecycle::dissolve(Application& app, Duration pause) {
  // The steward takes this after any step that it still has to take in making the apteam.
  core_.steward.post([this, apid = app.apid(), gang = app.gang, record = app.entry.team, pause] {
    Duration cpu_time{};
    bool outgrew = false;
    bool gone = false;
    try {
      const auto team = gang ? gang->shared_team() : std::make_shared<kernel::Apteam>(record);
      cpu_time = team->freezer().cpu_time();
      outgrew = pause == Duration() && team->memory() && team->memory()->killed_at_limit();
      gone = team->dissolve();
    } catch (const std::exception& error) {
      log::debug("application {} could not be cleared up yet: {}", apid, error.what());
    }
    core_.loop.post(core_.if_present(apid, [=, this](Application& same) {
      core_.count_cpu_time(same, cpu_time);
      if (outgrew && same.entry.verdict.empty()) {
        same.entry.verdict =
            fmt::format("its PEs together went past their memory limit, -m {}; raise -m",
                        format_size(same.request().parts.at(0).memory_per_pe));
        same.tell(protocol::Notice{same.entry.verdict, true});
      }
      if (gone) return dissolved(same);
      const Duration next = std::clamp<Duration>(pause * 2, Duration(200), std::chrono::seconds(1));
      same.kill_timer.after(next, [this, &same, next] { dissolve(same, next); });
    }));
  });
}

void Lifecycle::dissolved(Application& app) {
  app.phase = Phase::ended;
  core_.monitor.forget(app.apid());
  app.gang.reset();
  close_if_told(app);
}

void Lifecycle::handle(const ClientPtr& client, const protocol::Finished& report) {
  Application& app = spoken_for(*client);
  app.report = report;
  // Without cgroup v2, the time of processes that have ended is known only through their reaper.
  if (app.entry.team.kind != BackendKind::cgroup2 && app.aprun && app.reaped_cpu_time) {
    if (const auto aprun = kernel::stat_process(app.aprun->process.pid())) {
      core_.count_cpu_time(app, aprun->children_cpu_time - *app.reaped_cpu_time);
    }
  }
  app.awaits_end = client;
  app.alive() ? end(app) : close_if_told(app);
}

void Lifecycle::close_if_told(Application& app) {
  if (app.phase != Phase::ended || (app.aprun && !app.report)) return;
  const Apid apid = app.apid();
  app.entry.account = account_of(app);
  core_.save(app);
  core_.archive.add(*app.entry.account);
  core_.announce(app, protocol::Change::ended, app.entry.account->ending);
  if (app.awaits_end) core_.reply_when_settled(app.awaits_end);
  for (const kernel::ProcessId root : app.entry.team.roots) {
    const auto listed = by_root_.find(root.pid);
    if (listed != by_root_.end() && listed->second == apid) by_root_.erase(listed);
  }
  core_.applications.erase(apid);
  core_.changed();
}

}  // namespace psched::daemon
