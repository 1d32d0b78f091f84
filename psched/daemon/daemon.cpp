#include "psched/daemon/daemon.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "config/spelling.h"
#include "config/version.h"
#include "kernel_iface/clock.h"
#include "psched/daemon/log.h"
#include "psched/daemon/strays.h"

namespace psched::daemon {
namespace {

// How far a crash may set back an application's time in slices.
constexpr auto kSaveSlicesEvery = std::chrono::seconds(2);
// How often a snapshot shows the progress of a move.
constexpr auto kProgressPeriod = std::chrono::milliseconds(100);
// Each event is encoded for each of them.
constexpr std::ptrdiff_t kMostFollowersPerUser = 64;

// Those whose sender's name is published or logged, or may decide its limits.
bool needs_name(const protocol::ToDaemon& request) {
  return std::holds_alternative<protocol::Post>(request) ||
         std::holds_alternative<protocol::DryRun>(request) ||
         std::holds_alternative<protocol::Command>(request) ||
         std::holds_alternative<protocol::SetParameter>(request) ||
         std::holds_alternative<protocol::Migrate>(request);
}

std::optional<Time> earliest(std::initializer_list<std::optional<Time>> times) {
  std::optional<Time> first;
  for (const auto& time : times) {
    if (time && (!first || *time < *first)) first = time;
  }
  return first;
}

// Gives a request to the one service that has a handle() for it.
template <class Request, class Service, class... Others>
void offer(const ClientPtr& client, const Request& request, Service& service, Others&... others) {
  if constexpr (requires { service.handle(client, request); }) {
    service.handle(client, request);
  } else {
    offer(client, request, others...);
  }
}

}  // namespace

Daemon::Daemon(const Setup& setup, DirectoryClaim& claim, Supervision& watchdog, int signals)
    : claim_(claim),
      watchdog_(watchdog),
      signals_(signals),
      core_(
          setup, [this] { settle(); }, [this](const Findings& findings) { take_in(findings); }),
      last_needed_(kernel::now()) {
  // Those that run come first, so that the posted ones find the machine as they left it.
  std::vector<Entry> entries = core_.roll.load();
  core_.archive.count_used(std::max(core_.roll.highest_apid(), thaw_strays(core_.roll, entries)));
  std::stable_partition(entries.begin(), entries.end(),
                        [](const Entry& entry) { return !entry.places.empty(); });
  for (Entry& entry : entries) {
    entry.holds.batch = core_.jobs.missed_suspension(entry.terms.job).value_or(entry.holds.batch);
    if (entry.holds.batch && !entry.terms.job.empty()) core_.suspended_jobs.insert(entry.terms.job);
    lifecycle_.adopt(std::move(entry));
  }
  decide();
  publisher_.emplace(core_);
  server_.emplace(core_.loop, setup.directory, core_.settings, core_.descriptors,
                  RequestBounds(setup.hardware.cpus.size()),
                  [this](const auto& client, const auto& request) { dispatch(client, request); });
  claim_.note_files();
  log::info(
      "{} schedules {} with the {} back end, in {}{}", version(),
      counted(setup.hardware.cpus.size(), "CPU"), name_of(setup.backend.kind()),
      setup.directory.path(),
      core_.applications.empty()
          ? ""
          : fmt::format("; it has adopted {}", counted(core_.applications.size(), "application")));
}

Daemon::~Daemon() {
  slicing_.stop();
  core_.steward.finish();
}

Daemon::Exit Daemon::run() {
  core_.changed();
  await_signal();
  watch_guardian();
  if (claim_.rivals() >= 0) {
    rival_watch_.emplace(core_.loop, claim_.rivals());
    await_rival();
  }
  tick();
  core_.loop.run();
  return exit_;
}

void Daemon::dispatch(const ClientPtr& client, const protocol::ToDaemon& request) {
  last_needed_ = kernel::now();
  if (!needs_name(request)) return route(client, request);
  const bool launches = std::holds_alternative<protocol::Post>(request) ||
                        std::holds_alternative<protocol::DryRun>(request);
  core_.names.identify(client->peer(),
                       launches && names_decide(core_.settings) ? kNameNeeded : kNameWanted,
                       [this, client, request](const std::optional<Named>& user) {
                         client->user = user;
                         client->resume([&] { route(client, request); });
                       });
}

void Daemon::route(const ClientPtr& client, const protocol::ToDaemon& request) {
  std::visit(
      [&](const auto& message) {
        offer(client, message, *this, admission_, lifecycle_, controls_, resizing_, moves_,
              administration_, reservations_);
      },
      request);
}

void Daemon::handle(const ClientPtr& client, const protocol::Command& command) {
  const bool reloads = command.order == protocol::Order::reload_limits;
  core_.require_administrator(client->peer(),
                              reloads ? "reload the limits" : "shut the daemon down");
  if (reloads) administration_.reload_limits();
  client->reply(protocol::Done{});
  if (!reloads) leave(fmt::format("{} shut it down", client->user_name()));
}

void Daemon::handle(const ClientPtr& client, const protocol::QueryHistory& query) {
  client->expect_long_reply();
  core_.archive.find(query.filter, [client](auto accounts, const std::string& trouble) {
    if (!trouble.empty()) return client->reply(protocol::Failure{protocol::Cause::busy, trouble});
    client->reply_at_length(protocol::History{std::move(accounts)});
  });
}

void Daemon::handle(const ClientPtr& client, const protocol::QueryTrace& query) {
  client->expect_long_reply();
  slicing_.catch_up();
  client->reply_at_length(core_.slices.trace(query.back, kernel::now()));
}

void Daemon::handle(const ClientPtr& client, const protocol::Follow& request) {
  std::erase_if(core_.followers, [&](const auto& follower) {
    return follower.client.expired() || follower.client.lock() == client;
  });
  const auto shares_its_user = [&](const auto& follower) {
    return follower.client.lock()->peer().uid == client->peer().uid;
  };
  if (std::ranges::count_if(core_.followers, shares_its_user) >= kMostFollowersPerUser) {
    throw Rejection(protocol::Cause::busy,
                    "a user may follow events on at most {} connections; follow every application "
                    "on one",
                    kMostFollowersPerUser);
  }
  core_.followers.push_back({client, request.apid});
  client->reply(protocol::Done{});
}

void Daemon::settle() {
  if (!core_.unsettled) return;
  decide();
  admission_.answer_posts();
  const std::uint64_t order = slicing_.send_orders(!core_.after_settling.empty());
  for (Task& task : std::exchange(core_.after_settling, {}))
    waiters_.push_back({order, std::move(task)});
  publish_if_rested();
}

// Acting on a decision can be an event in its turn.
void Daemon::decide() {
  do {
    core_.unsettled = false;
    reservations_.sweep();
    const Time now = kernel::now();
    for (const gang::Action& action : core_.scheduler.decide(now)) act(action);
    if (!core_.unsettled) moves_.balance(now);
  } while (core_.unsettled);
}

void Daemon::act(const gang::Action& action) {
  Application* app = core_.find(std::visit([](const auto& any) { return any.apid; }, action));
  if (app == nullptr || !app->alive()) return;
  if (const auto* launch = std::get_if<gang::Launch>(&action)) {
    lifecycle_.launch(*app, launch->places);
  } else if (const auto* adapt = std::get_if<gang::Adapt>(&action)) {
    resizing_.adapt(*app, adapt->places);
  } else if (const auto* end = std::get_if<gang::Terminate>(&action)) {
    lifecycle_.terminate(*app, end->reason, /*gracefully=*/true);
  } else {
    const std::string& text = std::get<gang::Tell>(action).text;
    log::info("application {}: {}", app->apid(), text);
    app->tell(protocol::Notice{text});
  }
}

void Daemon::publish_if_rested() {
  const Time now = kernel::now();
  const bool rested = publisher_->rested() <= now;
  next_decision_.at(
      earliest({core_.scheduler.next_decision(), moves_.next_look(), reservations_.next_expiry(),
                moves_.any_under_way() ? std::optional(now + kProgressPeriod) : std::nullopt,
                rested ? std::nullopt : std::optional(publisher_->rested())}),
      [this] { on_decision_time(); });
  if (!rested) return;
  publisher_->publish();
  while (!waiters_.empty() && slicing_.done(waiters_.front().order)) {
    core_.loop.post(std::move(waiters_.front().task));
    waiters_.pop_front();
  }
}

// The scheduler only estimates who has run for how long, and must not end anyone on an estimate.
void Daemon::on_decision_time() {
  for (const gang::Timetable::Gang& gang : core_.scheduler.timetable().gangs) {
    const Application* app = core_.find(gang.apid);
    if (app == nullptr || !app->scheduled() || !app->request().time) continue;
    core_.scheduler.report_time(gang.apid, app->in_slices(kernel::now()));
  }
  core_.changed();
}

void Daemon::take_in(const Findings& findings) {
  const auto launched = [this](Apid apid) {
    Application* app = core_.find(apid);
    return app != nullptr && app->phase == Phase::launched ? app : nullptr;
  };
  for (const auto& [apid, asleep] : findings.asleep) {
    Application* app = launched(apid);
    if (app == nullptr) continue;
    core_.scheduler.report_asleep(apid, app->asleep = asleep);
    if (!asleep && app->gang->running()) lifecycle_.hurry(*app);
  }
  for (const auto& [apid, reading] : findings.memory) {
    Application* app = launched(apid);
    if (app == nullptr || app->move || reading.migrations != app->entry.migrations) continue;
    app->memory = reading;
    core_.count_cpu_time(*app, findings.cpu_time.at(apid));
    app->entry.peak_memory = std::max(app->entry.peak_memory, reading.resident);
    const Duration in_slices = app->in_slices(kernel::now());
    core_.scheduler.report_memory(apid, reading.use);
    core_.scheduler.report_time(apid, in_slices);
    // Without a time limit, only the account would miss it, and that can bear more.
    if (in_slices - app->entry.in_slices > kSaveSlicesEvery * (app->request().time ? 1 : 30)) {
      core_.save(*app);
    }
    if (!reading.breach.empty()) lifecycle_.terminate(*app, reading.breach);
  }
  core_.changed();
}

// All that an idle daemon wakes for.
void Daemon::tick() {
  const Time now = kernel::now();
  next_tick_.after(watchdog_.period(), [this] { tick(); });
  const Duration longest_switch = std::chrono::milliseconds(core_.settings.freeze_deadline_ms);
  if (!slicing_.stuck(watchdog_.period() + longest_switch)) watchdog_.beat();
  if (!guardian_watch_) replace_guardian();
  check_files();
  if (!core_.setup.hardware.described) measure_outside(now);

  if (core_.settings.history_days > 0 &&
      (now >= next_pruning_ || pruned_to_days_ != core_.settings.history_days)) {
    next_pruning_ = now + std::chrono::hours(1);
    pruned_to_days_ = core_.settings.history_days;
    core_.archive.prune(kernel::wall_now() - std::chrono::days(pruned_to_days_));
  }

  if (!core_.applications.empty() || server_->has_clients() ||
      !core_.standing.reservations.empty()) {
    last_needed_ = now;
  }
  if (core_.setup.personal &&
      now - last_needed_ >= std::chrono::seconds(core_.settings.idle_seconds)) {
    leave("it has been idle");
  }
}

void Daemon::measure_outside(Time now) {
  gang::MemoryUse ours;
  for (const auto& [apid, app] : core_.applications) {
    if (!app.alive()) continue;
    // Pages that have moved since they were last read would pass for somebody else's.
    if (app.move || (!app.memory.use.empty() && app.memory.migrations != app.entry.migrations))
      return;
    for (const auto& [node, size] : app.memory.use) ours[node] += size;
  }
  if (const auto load = core_.outside.read(ours, now)) {
    core_.scheduler.report_outside(*load);
    core_.changed();
  }
}

void Daemon::await_signal() {
  signal_watch_.when_readable([this] {
    await_signal();
    signalfd_siginfo info{};
    if (read(signals_, &info, sizeof info) < 0) return;
    if (info.ssi_signo == SIGHUP) return administration_.reload_limits();
    leave(fmt::format("it was sent SIG{}", sigabbrev_np(static_cast<int>(info.ssi_signo))));
  });
}

void Daemon::watch_guardian() {
  guardian_watch_.emplace(core_.loop, watchdog_.guardian_link()).when_readable([this] {
    guardian_watch_.reset();
    log::warning("the guardian has died; starting another");
    // The new one needs its lock file.
    claim_.lost_file() ? check_files() : replace_guardian();
  });
}

void Daemon::replace_guardian() try {
  watchdog_.replace_guardian();
  watch_guardian();
} catch (const std::exception& error) {
  log::error("{}; this will be tried again", error.what());
}

void Daemon::await_rival() {
  rival_watch_->when_readable([this] {
    claim_.dismiss_rival();
    await_rival();
    check_files();
  });
}

// Writes down again all that the next daemon needs, and makes way for it.
void Daemon::check_files() {
  const auto lost = claim_.lost_file();
  if (!lost) return;
  const std::string what = fmt::format("{} has been deleted", *lost);
  if (core_.setup.personal && core_.applications.empty()) return leave(what);
  try {
    claim_.renew();
  } catch (const std::exception& error) {
    return leave(fmt::format("{}, and cannot be made again: {}", what, error.what()));
  }
  log::warning("{}; the daemon writes its files again, and starts afresh", what);
  for (auto& [apid, app] : core_.applications) core_.save(app);
  core_.archive.save(core_.standing);
  exit_ = Exit::start_again;
  core_.loop.stop();
}

void Daemon::leave(const std::string& why) {
  log::info("stopping: {}", why);
  notify_systemd("STOPPING=1");
  for (auto& [apid, app] : core_.applications) {
    if (!app.alive()) continue;
    core_.save(app);
    app.tell(protocol::Leaving{fmt::format("the daemon has stopped: {}", why)});
  }
  if (core_.applications.empty()) unlink(core_.setup.directory.managed_mark().c_str());
  core_.loop.stop();
}

}  // namespace psched::daemon
