#include "psched/daemon/core.h"

#include <unistd.h>

#include <algorithm>

#include "kernel_iface/clock.h"
#include "psched/daemon/log.h"

namespace psched::daemon {

using protocol::Cause;

bool names_decide(const Settings& settings) {
  return !settings.limits_file.empty() ||
         std::ranges::any_of(settings.partitions,
                             [](const auto& partition) { return !partition.second.users.empty(); });
}

const Named& answered(const std::optional<Named>& found) {
  if (found) return *found;
  throw Rejection(Cause::busy,
                  "the directory of users and groups does not answer; try again, or tell an "
                  "administrator");
}

Core::Core(const Setup& given, Task settle, std::function<void(const Findings&)> measured)
    : setup(given),
      settings(setup.configured),
      scheduler(setup.hardware, settings),
      jobs(setup.directory),
      roll(setup.directory),
      archive(loop, setup.directory.database(), roll),
      standing(archive.inherited()),
      monitor(loop, setup.hardware, std::move(measured)),
      settle_(std::move(settle)) {}

void Core::changed() {
  if (!std::exchange(unsettled, true)) loop.post(settle_);
}

void Core::when_settled(Task task) {
  after_settling.push_back(std::move(task));
  changed();
}

void Core::reply_when_settled(const ClientPtr& client, protocol::FromDaemon reply) {
  when_settled([client, reply = std::move(reply)] { client->reply(reply); });
}

void Core::reply_when_stored(const ClientPtr& client, protocol::FromDaemon reply) {
  changed();
  archive.save(
      standing, [this, client, reply = std::move(reply)](const std::string& trouble) mutable {
        auto* done = std::get_if<protocol::Done>(&reply);
        if (done != nullptr && !trouble.empty()) {
          done->text +=
              fmt::format("{}a restart may undo this: {}", done->text.empty() ? "" : "; ", trouble);
        }
        reply_when_settled(client, reply);
      });
}

Application* Core::find(Apid apid) {
  const auto found = applications.find(apid);
  return found == applications.end() ? nullptr : &found->second;
}

Task Core::if_present(Apid apid, std::function<void(Application&)> task) {
  return [this, apid, task = std::move(task)] {
    if (Application* app = find(apid)) task(*app);
  };
}

Application& Core::living(Apid apid) {
  Application* app = find(apid);
  if (app == nullptr || !app->alive()) {
    throw Rejection(Cause::unknown, "there is no application {}; apstat lists them", apid);
  }
  return *app;
}

Application& Core::owned(const Peer& peer, Apid apid) {
  Application& app = living(apid);
  if (app.uid() != peer.uid && !is_administrator(peer)) {
    throw Rejection(Cause::denied,
                    "permission denied: application {} belongs to {}; ask them or an administrator",
                    apid, app.entry.posting.user);
  }
  return app;
}

bool Core::is_administrator(const Peer& peer) const {
  return peer.uid == 0 || peer.uid == geteuid() ||
         (administrators && std::ranges::count(peer.groups, *administrators) > 0);
}

void Core::require_administrator(const Peer& peer, std::string_view in_order_to) const {
  if (is_administrator(peer)) return;
  throw Rejection(Cause::denied,
                  "permission denied: only an administrator (root, or a member of "
                  "/Global/AdminGroup) may {}",
                  in_order_to);
}

bool Core::save(Application& app) {
  app.entry.in_slices = app.in_slices(kernel::now());
  return roll.save(app.entry);
}

void Core::keep_track(Application& app) {
  const Entry& entry = app.entry;
  const CpuSet cpus = gang::cpus_of(entry.places);
  slices.describe(app.apid(), app.command(), cpus, kernel::now());
  const bool may_stray = entry.pins_itself && !setup.hardware.described && !app.move &&
                         entry.first_places != entry.places && app.request().least_pes == 0;
  monitor.watch({.gang = app.gang,
                 .places = entry.places,
                 .pids = entry.pids,
                 .claims = app.claims(),
                 .resident_limit = entry.terms.resident,
                 .limits = entry.terms.limits,
                 .haunts = may_stray ? entry.first_places : gang::Places(),
                 .migrations = entry.migrations});
}

void Core::count_cpu_time(Application& app, Duration total) {
  if (total <= app.cpu_time) return;
  outside.count(gang::cpus_of(app.entry.places), total - std::exchange(app.cpu_time, total));
}

void Core::announce(const Application& app, protocol::Change change, const std::string& text) {
  log::debug("application {} {} {}", app.apid(), name_of(change), text);
  std::erase_if(followers, [](const Follower& follower) { return follower.client.expired(); });
  for (const Follower& follower : followers) {
    const ClientPtr client = follower.client.lock();
    if (client && follower.only.value_or(app.apid()) == app.apid()) {
      client->tell(protocol::Event{app.apid(), change, kernel::wall_now(), text});
    }
  }
}

}  // namespace psched::daemon
