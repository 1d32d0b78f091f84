// The first half of an application's life: posted, placed, joined, started.

#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "config/spelling.h"
#include "kernel_iface/clock.h"
#include "kernel_iface/hard_limits.h"
#include "migrate/pins.h"
#include "psched/daemon/lifecycle.h"
#include "psched/daemon/log.h"

namespace psched::daemon {
namespace {

kernel::Confinement confinement_of(const Application& app, const Hardware& hardware) {
  kernel::Confinement confinement;
  if (!hardware.described) {
    confinement.cpus = gang::cpus_of(app.entry.places);
    if (app.request().strict_memory) confinement.numa = gang::numa_of(app.entry.places);
  }
  // The monitor holds each PE to its -m. This stops one that grows faster than the monitor looks,
  // and leaves room for the shepherd and the kernel's own tables.
  const std::vector<Bytes> claims = app.claims();
  if (std::ranges::count(claims, 0) == 0) {
    const Bytes claimed = std::accumulate(claims.begin(), claims.end(), Bytes{0});
    confinement.memory = claimed + claimed / 32 + 32 * kMiB;
  }
  return confinement;
}

// The shepherd gives each PE its limits, but is the user's own program. These it cannot undo.
kernel::HardLimits hard_limits_of(const protocol::ProcessLimits& limits) {
  const auto most = [](const auto& limit, std::uint64_t needed_by_shepherd = 0) {
    return limit ? std::optional(std::max(limit->value, needed_by_shepherd)) : std::nullopt;
  };
  kernel::HardLimits hard{most(limits.cpu_time), most(limits.file_size),
                          most(limits.virtual_memory, 256 * kMiB), most(limits.core_size)};
  // A second later than the PEs' soft limit, whose signal tells them why.
  if (hard.cpu_time && *hard.cpu_time < UINT64_MAX) ++*hard.cpu_time;
  return hard;
}

std::shared_ptr<kernel::Apteam> gather_apteam(const kernel::ApteamRecord& record) try {
  return kernel::Apteam::gather(record);
} catch (const std::system_error& error) {
  // Without root, we may move a process only within the subtree that was delegated to us, and the
  // same user's next login may lie outside it.
  if (geteuid() == 0 || error.code() != std::errc::permission_denied) throw;
  kernel::Apteam(record).dissolve();
  return kernel::Apteam::gather({.roots = record.roots, .shepherd = record.shepherd});
}

protocol::Placed invitation_to(const Application& app) {
  protocol::Placed placed;
  if (app.uid() != geteuid()) return placed;
  const kernel::ApteamRecord& team = app.entry.team;
  if (team.kind == BackendKind::cgroup2) placed.unified_group = team.freezer;
  if (team.kind == BackendKind::cgroup1) placed.legacy_groups.push_back(team.freezer);
  if (!team.cpuset.empty() && team.cpuset != team.freezer)
    placed.legacy_groups.push_back(team.cpuset);
  return placed;
}

bool is_child(const kernel::Process& child, const kernel::Process& parent, UserId uid) {
  const auto stat = kernel::stat_process(child.pid());
  // Asked last: while both live, what was read by their pids was theirs.
  return stat && stat->parent == parent.pid() && kernel::real_user(child.pid()) == uid &&
         !child.ended() && !parent.ended();
}

}  // namespace

Application& Lifecycle::enlist(Entry&& entry, DescriptorBudget::Lease descriptors) {
  const Apid apid = entry.posting.apid;
  Application& app =
      core_.applications.try_emplace(apid, core_.loop, std::move(entry)).first->second;
  app.descriptors = std::move(descriptors);
  ++posted_[app.uid()];
  for (const kernel::ProcessId root : app.entry.team.roots) by_root_[root.pid] = apid;
  core_.changed();
  return app;
}

void Lifecycle::leave_posted_list(Application& app, Phase next) {
  if (std::exchange(app.phase, next) == Phase::posted) --posted_[app.uid()];
}

int Lifecycle::posted_by(UserId uid) const {
  const auto found = posted_.find(uid);
  return found == posted_.end() ? 0 : found->second;
}

std::optional<Apid> Lifecycle::enclosing(const std::vector<kernel::ProcessStat>& ancestry) const {
  for (const kernel::ProcessStat& process : ancestry) {
    const auto found = by_root_.find(process.id.pid);
    const Application* app = found == by_root_.end() ? nullptr : core_.find(found->second);
    if (app != nullptr && std::ranges::count(app->entry.team.roots, process.id) > 0) {
      return app->apid();
    }
  }
  return std::nullopt;
}

Application& Lifecycle::spoken_for(const Client& client) {
  Application* app = client.apid ? core_.find(*client.apid) : nullptr;
  if (app == nullptr)
    throw Rejection(protocol::Cause::unknown, "this connection has no application");
  return *app;
}

Application& Lifecycle::post(Entry entry) {
  DescriptorBudget::Lease descriptors = core_.descriptors.for_application(
      entry.posting.uid, std::max<std::size_t>(entry.team.roots.size(), 1));
  core_.scheduler.post(entry.posting);
  Application& app = enlist(std::move(entry), std::move(descriptors));
  if (app.entry.holds.any()) core_.scheduler.suspend(app.apid(), true);
  admit(app);
  core_.announce(app, protocol::Change::posted);
  if (!watch_lifelines(app)) {
    core_.loop.post(core_.if_present(app.apid(), [this](Application& lost) { end(lost); }));
  }
  return app;
}

void Lifecycle::admit(Application& app) {
  const auto obstacle = core_.jobs.admit(app.apid(), app.request(), app.entry.terms);
  if (!obstacle && !app.waits_for_job) return;
  app.waits_for_job = obstacle.has_value();
  core_.scheduler.hold(app.apid(), obstacle);
  if (obstacle) waiting_for_job_[app.entry.terms.job].insert(app.apid());
}

// Watches aprun and the roots, as far as it has them. False if it has lost either already.
bool Lifecycle::watch_lifelines(Application& app) try {
  if (app.entry.aprun && !app.aprun) {
    auto process = kernel::Process::open(*app.entry.aprun);
    if (!process) return false;
    app.aprun.emplace(core_.loop, std::move(*process)).watch.when_readable([this, &app] {
      app.aprun.reset();
      app.alive() ? end(app) : close_if_told(app);
    });
  }
  if (!app.roots.empty() || (app.entry.aprun && app.entry.team.roots.empty())) return true;
  for (const kernel::ProcessId root : app.entry.team.roots) {
    auto process = kernel::Process::open(root);
    if (!process) continue;
    const auto line = app.roots.emplace(app.roots.end(), core_.loop, std::move(*process));
    line->watch.when_readable([this, &app, line] {
      app.roots.erase(line);
      if (app.roots.empty() || !app.start_sent) end(app);
    });
  }
  return !app.roots.empty();
} catch (const std::system_error& error) {
  app.entry.verdict = error.what();
  app.tell(protocol::Notice{app.entry.verdict, true});
  return false;
}

void Lifecycle::launch(Application& app, const gang::Places& places) {
  Entry& entry = app.entry;
  leave_posted_list(app, Phase::joining);
  entry.places = entry.first_places = places;
  const pid_t origin = entry.aprun ? entry.aprun->pid : entry.team.roots.at(0).pid;
  kernel::ApteamRecord planned = core_.setup.backend.plan(fmt::format("app{}", app.apid()), origin);
  planned.roots = entry.team.roots;
  planned.shepherd = entry.team.shepherd;
  entry.team = std::move(planned);
  ++core_.counters.placed;
  core_.announce(app, protocol::Change::launched,
                 fmt::format("on CPUs {}", format_ids(gang::cpus_of(places))));
  prepare(app);
}

// Each step in making an apteam is on the roll before it is taken: nothing may be frozen that the
// guardian would not know to thaw.
void Lifecycle::on_steward(Application& app, Task work, std::function<void(Application&)> then) {
  if (!core_.save(app)) {
    return terminate(app, fmt::format("the daemon cannot write to {}; have room made there",
                                      core_.setup.directory.path()));
  }
  core_.steward.post([this, apid = app.apid(), work = std::move(work), then = std::move(then)] {
    std::string failure;
    try {
      work();
    } catch (const std::exception& error) {
      failure = fmt::format("its apteam could not be made: {}", error.what());
    }
    core_.loop.post(core_.if_present(apid, [this, failure, then](Application& same) {
      if (same.alive()) failure.empty() ? then(same) : terminate(same, failure);
    }));
  });
}

void Lifecycle::prepare(Application& app) {
  on_steward(
      app,
      [record = app.entry.team, confinement = confinement_of(app, core_.setup.hardware)] {
        kernel::Apteam::prepare(record, confinement);
      },
      [this](Application& same) {
        if (!same.entry.team.roots.empty()) return gather(same);
        same.awaits_shepherd = true;
        same.tell(invitation_to(same));
        await_shepherd(same, kernel::now());
      });
}

void Lifecycle::await_shepherd(Application& app, Time since) {
  constexpr auto kLookEvery = std::chrono::milliseconds(25);
  static constexpr auto kPatience = std::chrono::seconds(10);
  app.join_timer.after(kLookEvery, [this, &app, since] {
    if (app.phase != Phase::joining || !app.awaits_shepherd) return;
    const auto aprun = kernel::stat_process(app.entry.aprun->pid);
    const bool absent = (aprun && aprun->stopped()) || kernel::now() - since > kPatience;
    absent ? requeue(app) : await_shepherd(app, since);
  });
}

// Its aprun will answer the invitation when it runs again. Until then it holds no place.
void Lifecycle::requeue(Application& app) try {
  core_.scheduler.exit(app.apid());
  app.phase = Phase::adrift;
  app.entry.places = app.entry.first_places = {};
  --core_.counters.placed;
  core_.scheduler.post(app.entry.posting);
  app.phase = Phase::posted;
  ++posted_[app.uid()];
  core_.scheduler.hold(app.apid(), "its aprun is stopped, or does not answer");
  core_.scheduler.suspend(app.apid(), app.entry.holds.any());
  core_.scheduler.prime(app.apid(), app.entry.prime);
  core_.save(app);
  core_.changed();
} catch (const std::exception& error) {
  terminate(app, error.what());
}

void Lifecycle::handle(const ClientPtr& client, const protocol::Join& news) {
  Application& app = spoken_for(*client);
  if (!app.alive() || !std::exchange(app.awaits_shepherd, false)) return;
  app.join_timer.cancel();
  try {
    take_shepherd(app, news.shepherd);
  } catch (const std::exception& error) {
    return terminate(app, error.what());
  }
  if (app.phase != Phase::posted) return gather(app);
  core_.scheduler.hold(app.apid(), std::nullopt);
  core_.save(app);
  core_.changed();
}

void Lifecycle::take_shepherd(Application& app, pid_t pid) {
  const auto shepherd = pid > 0 ? kernel::Process::open(pid) : std::nullopt;
  if (!shepherd || !is_child(*shepherd, app.aprun->process, app.uid()) ||
      enclosing({{.id = shepherd->id()}})) {
    throw Error("process {} is not a free child of aprun", pid);
  }
  app.entry.team.roots = {shepherd->id()};
  by_root_[pid] = app.apid();
  if (const auto aprun = kernel::stat_process(app.aprun->process.pid())) {
    app.reaped_cpu_time = aprun->children_cpu_time;
  }
}

void Lifecycle::gather(Application& app) {
  const auto team = std::make_shared<std::shared_ptr<kernel::Apteam>>();
  on_steward(
      app,
      [team, record = app.entry.team, limits = hard_limits_of(app.entry.terms.limits)] {
        *team = gather_apteam(record);
        for (const kernel::ProcessId root : record.roots) kernel::lower_hard_limits(root, limits);
      },
      [this, team](Application& same) { joined(same, *team); });
}

void Lifecycle::joined(Application& app, std::shared_ptr<kernel::Apteam> team) {
  app.gang = std::make_shared<Gang>(app.apid(), std::move(team), app.entry.in_slices);
  app.phase = Phase::launched;
  const kernel::ApteamRecord& made = app.gang->team().record();
  if (std::exchange(app.entry.team, made).kind != made.kind) core_.save(app);
  if (!watch_lifelines(app)) return end(app);
  if (app.entry.unsettled && !app.entry.pids.empty()) rebind(app);
  core_.keep_track(app);
  core_.for_slicer.loose.push_back(app.gang);
  if (!app.start_sent) hurry(app);
  core_.changed();
}

void Lifecycle::start(Application& app) {
  if (app.start_sent || app.phase != Phase::launched || app.move) return;
  app.start_sent = true;
  app.entry.started = app.entry.started.value_or(kernel::now());
  if (!app.entry.aprun) {
    for (const kernel::ProcessId task : app.entry.team.roots) app.entry.pids.push_back(task.pid);
    core_.save(app);
    core_.keep_track(app);
  }
  app.tell(
      protocol::Start{app.entry.places, !core_.setup.hardware.described, app.entry.terms.limits});
}

void Lifecycle::handle(const ClientPtr& client, const protocol::Started& news) {
  Application& app = spoken_for(*client);
  if (!app.alive() || app.phase == Phase::posted || app.entry.team.roots.empty() ||
      news.pids.empty() || news.pids.size() > app.request().pes()) {
    return;
  }
  // Only a malleable application's PEs ever change.
  const bool again = !app.entry.pids.empty();
  if (again && (app.request().least_pes == 0 || news.pids == app.entry.pids)) return;
  app.start_sent = true;
  app.entry.pids = news.pids;
  app.entry.started = app.entry.started.value_or(kernel::now());
  // After a restart, this can overtake the making of its apteam.
  if (!app.gang) return;
  if ((again || app.entry.unsettled) && !app.move) rebind(app);
  core_.save(app);
  core_.keep_track(app);
  // Under `signals`, PEs that were forked just after their slice ended are not stopped yet.
  if (app.entry.team.kind == BackendKind::signals && app.phase == Phase::launched) {
    core_.for_slicer.loose.push_back(app.gang);
  }
  core_.changed();
}

void Lifecycle::rebind(Application& app, Task then) {
  if (!app.move) app.entry.unsettled = false;
  if (core_.setup.hardware.described) return then();
  app.after_next_rebind.push_back(std::move(then));
  if (std::exchange(app.rebinding, true)) return;
  const Task done = core_.if_present(
      app.apid(), [this, served = std::exchange(app.after_next_rebind, {})](Application& same) {
        same.rebinding = false;
        for (const Task& task : served) task();
        if (same.after_next_rebind.empty() || !same.alive()) return;
        rebind(same);
      });
  core_.steward.post([this, gang = app.gang, pids = app.entry.pids, places = app.entry.places,
                      strict = app.request().strict_memory, done] {
    try {
      migrate::rebind(gang->team(), pids, places);
      if (strict) gang->team().confine(gang::numa_of(places));
    } catch (const std::exception& error) {
      log::debug("application {} could not be bound anew: {}", gang->apid(), error.what());
    }
    core_.loop.post(done);
  });
}

void Lifecycle::handle(const ClientPtr& client, const protocol::Reattach& request) {
  Application* app = core_.find(request.apid);
  if (app == nullptr || app->entry.aprun != client->peer().process().id()) {
    throw Rejection(protocol::Cause::unknown, "this process has no application {}", request.apid);
  }
  client->apid = app->apid();
  app->clients = {client};
  client->reply(protocol::Posted{app->apid(), core_.setup.personal});
  if (!app->entry.verdict.empty()) return client->tell(protocol::Notice{app->entry.verdict, true});
  if (app->awaits_shepherd) client->tell(invitation_to(*app));
  if (!app->entry.pids.empty()) return;
  // The first Start may have gone to a connection that was lost.
  if (std::exchange(app->start_sent, false) || (app->gang && app->gang->running())) start(*app);
}

}  // namespace psched::daemon
