#include "psched/daemon/daemon.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "config/signal_names.h"
#include "config/spelling.h"
#include "config/version.h"
#include "psched/daemon/recovery/unrecorded.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {

Daemon::Daemon(const Setup& setup, const kernel::Backend& backend, DirectoryLock& lock,
               Supervisor& supervisor, int signals)
    : setup_(setup),
      lock_(lock),
      supervisor_(supervisor),
      signals_(signals),
      journal_(setup.directory),
      archive_(loop_, setup.directory.database(), journal_),
      job_files_(loop_, setup.directory),
      images_(loop_, setup, backend.has_cgroups()),
      status_files_(setup.directory, journal_.spare()),
      kernel_(loop_, backend),
      monitor_(loop_, setup.hardware, backend.memory()),
      outside_(loop_, backend, journal_),
      pager_(backend.memory() && setup.hardware.swap > 0 ? std::make_unique<Pager>() : nullptr),
      services_(setup,
                {loop_, kernel_, archive_, job_files_, images_, directory_, slicer_, monitor_,
                 outside_, status_files_, descriptors_, pager_.get(), &gpus_,
                 [this](const std::string& why) { stop(why); }},
                load_records()),
      server_(loop_, setup.directory, services_.settings(), descriptors_,
              RequestBounds(setup.hardware.cpus.size()),
              [this](const ClientPtr& client, const protocol::ToDaemon& request) {
                last_needed_ = loop_.now();
                services_.dispatch(client, request);
              }) {
  lock_.note_files();
  const auto adopted = std::ranges::count_if(services_.applications().all(), [&](const auto& one) {
    return one.second.record.posted < started_;
  });
  log::info(
      "{} schedules {} with the {} back end, in {}{}", version(),
      counted(setup.hardware.cpus.size(), "CPU"), backend.name(), setup.directory.path(),
      adopted == 0 ? "" : fmt::format("; it has adopted {}", counted(adopted, "application")));
}

std::vector<AppRecord> Daemon::load_records() {
  std::vector<AppRecord> records = journal_.load();
  archive_.count_used(std::max(journal_.highest_apid(), thaw_unrecorded(journal_, records)));
  return records;
}

Daemon::Exit Daemon::run() {
  await_signal();
  watch_guardian();
  if (lock_.rivals() >= 0) {
    rival_watch_.emplace(loop_, lock_.rivals());
    await_rival();
  }
  tick();
  loop_.run();
  return exit_;
}

// All that an idle daemon wakes for.
void Daemon::tick() {
  next_tick_.after(supervisor_.period(), [this] { tick(); });
  const Duration longest_switch =
      std::chrono::milliseconds(services_.settings().freeze_deadline_ms);
  if (!slicer_.stuck(loop_.now(), supervisor_.period() + longest_switch)) supervisor_.beat();
  check_files();
  if (!guardian_watch_) replace_guardian();
  services_.tick();
  job_files_.reap();
  images_.reap();
  prune_history();
  prune_jobs();
  stop_if_idle();
}

void Daemon::prune_history() {
  const int days = services_.settings().history_days;
  if (days <= 0 || (loop_.now() < next_pruning_ && pruned_to_days_ == days)) return;
  next_pruning_ = loop_.now() + std::chrono::hours(1);
  pruned_to_days_ = days;
  archive_.prune(loop_.wall_now() - std::chrono::days(days));
}

void Daemon::prune_jobs() {
  constexpr auto kEndedJobsAreKept = std::chrono::days(30);
  if (loop_.now() < next_pruning_of_jobs_) return;
  next_pruning_of_jobs_ = loop_.now() + std::chrono::hours(1);
  services_.forget_jobs_ended_before(loop_.wall_now() - kEndedJobsAreKept);
}

void Daemon::stop_if_idle() {
  if (services_.has_work() || server_.has_clients()) last_needed_ = loop_.now();
  const std::chrono::seconds longest(services_.settings().idle_seconds);
  if (setup_.personal && loop_.now() - last_needed_ >= longest) stop("it has been idle");
}

void Daemon::await_signal() {
  signal_watch_.when_readable([this] {
    await_signal();
    signalfd_siginfo info{};
    if (read(signals_, &info, sizeof info) < 0) return;
    if (info.ssi_signo == SIGHUP) return services_.reload_limits();
    stop(fmt::format("it was sent {}", signal_name(static_cast<int>(info.ssi_signo))));
  });
}

void Daemon::watch_guardian() {
  guardian_watch_.emplace(loop_, supervisor_.guardian_link()).when_readable([this] {
    guardian_watch_.reset();
    log::warning("the guardian has died; starting another");
    // The new one needs its lock file.
    lock_.lost_file() ? check_files() : replace_guardian();
  });
}

void Daemon::replace_guardian() try {
  supervisor_.replace_guardian();
  watch_guardian();
} catch (const std::exception& error) {
  log::error("{}; this will be tried again", error.what());
}

void Daemon::await_rival() {
  rival_watch_->when_readable([this] {
    lock_.dismiss_rival();
    await_rival();
    check_files();
  });
}

// Writes down again all that the next daemon needs, and makes way for it.
void Daemon::check_files() {
  const auto lost = lock_.lost_file();
  if (!lost) return;
  const std::string what = fmt::format("{} has been deleted", *lost);
  if (setup_.personal && !services_.has_work()) return stop(what);
  try {
    lock_.renew();
  } catch (const std::exception& error) {
    return stop(fmt::format("{}, and cannot be made again: {}", what, error.what()));
  }
  log::warning("{}; the daemon writes its files again, and starts afresh", what);
  services_.save_applications();
  services_.save_state();
  exit_ = Exit::start_again;
  loop_.stop();
}

void Daemon::stop(const std::string& why) {
  log::info("stopping: {}", why);
  notify_systemd("STOPPING=1");
  services_.save_applications();
  const auto& applications = services_.applications().all();
  for (const auto& [apid, app] : applications) {
    if (app.alive()) app.tell(protocol::Leaving{fmt::format("the daemon has stopped: {}", why)});
  }
  if (applications.empty()) unlink(setup_.directory.managed_mark().c_str());
  loop_.stop();
}

}  // namespace psched::daemon
