#include "psched/daemon/apps/app_table.h"

#include <algorithm>
#include <utility>

namespace psched::daemon {

const Application* AppTable::find(Apid apid) const {
  const auto found = applications_.find(apid);
  return found == applications_.end() ? nullptr : &found->second;
}

Application* AppTable::find(Apid apid) {
  const auto found = applications_.find(apid);
  return found == applications_.end() ? nullptr : &found->second;
}

Application* AppTable::find_sliced(Apid apid) {
  Application* app = find(apid);
  return app != nullptr && is_sliced(app->state()) ? app : nullptr;
}

Application& AppTable::living(Apid apid) {
  Application* app = find(apid);
  if (app != nullptr && app->alive()) return *app;
  throw Rejection(protocol::Cause::unknown, "there is no application {}; apstat lists them", apid);
}

Application& AppTable::posted_by(const Client& client) {
  if (Application* app = client.apid ? find(*client.apid) : nullptr) return *app;
  throw Rejection(protocol::Cause::unknown, "this connection has no application");
}

std::optional<Apid> AppTable::enclosing(const std::vector<kernel::ProcessStat>& ancestry) const {
  for (const kernel::ProcessStat& process : ancestry) {
    const auto found = by_root_.find(process.id.pid);
    const Application* app = found == by_root_.end() ? nullptr : find(found->second);
    if (app == nullptr) continue;
    const kernel::ApteamRecord& team = app->record.team;
    if (std::ranges::count(team.roots, process.id) + std::ranges::count(team.guests, process.id) >
        0)
      return app->apid();
  }
  return std::nullopt;
}

AppTable::Posted AppTable::posted(UserId uid) const {
  const auto found = posted_.find(uid);
  return found == posted_.end() ? Posted{} : found->second;
}

void AppTable::add_guest(Application& app, kernel::ProcessId shepherd) {
  app.record.team.guests.push_back(shepherd);
  by_root_[shepherd.pid] = app.apid();
}

void AppTable::remove_guest(Application& app, kernel::ProcessId shepherd) {
  std::erase(app.record.team.guests, shepherd);
  forget_root(app, shepherd);
}

bool AppTable::save(Application& app) {
  if (app.record.awaits_runner()) return true;
  app.record.in_slices = app.in_slices(loop_.now());
  return storage_.save(app.record);
}

void AppTable::note_outputs(Application& app, const std::vector<protocol::OutputId>& outputs) {
  for (const protocol::OutputId output : outputs) {
    bool& is_shared = app.record.checkpoint.outputs[output];
    for (auto& [apid, other] : applications_) {
      auto& theirs = other.record.checkpoint.outputs;
      if (apid == app.apid() || !other.alive() || !theirs.contains(output)) continue;
      is_shared = true;
      if (std::exchange(theirs[output], true)) continue;
      save(other);
      tell_shared_output_(other);
    }
  }
}

void AppTable::save_all() {
  for (auto& [apid, app] : applications_) {
    if (app.alive()) save(app);
  }
}

Application& AppTable::add(AppRecord record) {
  const Apid apid = record.posting.apid;
  for (const kernel::ProcessId root : record.team.roots) {
    // An aprun that a found job starts is no step of that.
    if (!record.posting.found) by_root_[root.pid] = apid;
  }
  for (const kernel::ProcessId guest : record.team.guests) by_root_[guest.pid] = apid;
  return applications_.emplace(apid, Application(std::move(record))).first->second;
}

void AppTable::set_state(Application& app, State next) {
  app.state_ = next;
  // Jobs have a cap of their own.
  const bool counts = is_posted(next) && !app.record.task;
  if (std::exchange(app.counts_as_posted_, counts) == counts) return;
  Posted& posted = posted_[app.uid()];
  const Bytes size = size_of(app.record);
  posted = counts ? Posted{posted.count + 1, posted.size + size}
                  : Posted{posted.count - 1, posted.size - size};
}

void AppTable::set_shepherd(Application& app, kernel::ProcessId shepherd) {
  app.record.team.roots = {shepherd};
  by_root_[shepherd.pid] = app.apid();
}

void AppTable::forget_team(Application& app) {
  const kernel::ApteamRecord team = std::exchange(app.record.team, {});
  for (const kernel::ProcessId root : team.roots) forget_root(app, root);
  for (const kernel::ProcessId guest : team.guests) forget_root(app, guest);
}

void AppTable::forget_root(const Application& app, kernel::ProcessId root) {
  const auto listed = by_root_.find(root.pid);
  if (listed != by_root_.end() && listed->second == app.apid()) by_root_.erase(listed);
}

void AppTable::remove(Apid apid) {
  forget_team(applications_.at(apid));
  applications_.erase(apid);
  for (const auto& forget : forgetters_) forget(apid);
}

}  // namespace psched::daemon
