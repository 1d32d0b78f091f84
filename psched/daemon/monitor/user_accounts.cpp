#include "psched/daemon/monitor/user_accounts.h"

#include <algorithm>

namespace psched::daemon {

void UserAccounts::restore() {
  const db::PastUse& past = deps_.storage.past_use();
  for (const auto& [uid, cpu_seconds] : past.cpu_seconds) {
    deps_.scheduler.remember(uid, cpu_seconds, deps_.loop.wall_now() - past.as_of);
    look_up(uid);
  }
  for (const protocol::Account& run : deps_.storage.take_recent_runs()) {
    if (!run.started) continue;
    deps_.scheduler.remember_run(run.uid, run.command, run.cpus.size(), run.in_slices);
    deps_.scheduler.remember_size(run.uid, run.command, run.cpus.size(), run.apid, run.peak_memory,
                                  run.in_slices);
  }
}

void UserAccounts::save() {
  constexpr double kForgotten = 0.1;
  if (!std::exchange(unsaved_, false)) return;
  db::PastUse past{.as_of = deps_.loop.wall_now()};
  for (const gang::UserStatus& user : deps_.scheduler.users()) {
    if (user.past_use_seconds > kForgotten) past.cpu_seconds[user.uid] = user.past_use_seconds;
  }
  deps_.storage.save(std::move(past));
}

void UserAccounts::introduce(const gang::Posting& posting) {
  know({posting.user, posting.groups, posting.uid});
}

void UserAccounts::know(limits::Person person) {
  const UserId uid = person.uid.value_or(kUnknownUser);
  deps_.scheduler.set_weight(uid, deps_.allocations.database().weight(person));
  users_[uid].person = std::move(person);
}

void UserAccounts::look_up(UserId uid, Task then) {
  if (users_[uid].person.uid) return then();
  deps_.directory.find_user(std::to_string(uid), kNameNeeded,
                            [this, uid, then = std::move(then)](const auto& found) {
                              if (found && !users_[uid].person.uid) {
                                know({found->name, found->groups, uid});
                                deps_.changes.note();
                              }
                              then();
                            });
}

void UserAccounts::reweigh() {
  for (const auto& [uid, user] : users_)
    deps_.scheduler.set_weight(uid, deps_.allocations.database().weight(user.person));
}

void UserAccounts::count(const Application& app, Duration cpu_time) {
  is_sliced(app.state()) ? deps_.scheduler.charge(app.apid(), cpu_time)
                         : deps_.scheduler.charge_user(app.uid(), cpu_time);
  users_[app.uid()].used += cpu_time;
  unsaved_ |= cpu_time > Duration() || app.request().exclusive;
}

void UserAccounts::count_outside(UserId uid, Duration cpu_time) {
  using Quarters = std::chrono::duration<std::int64_t, std::ratio<900>>;
  users_[uid].used_outside += cpu_time;
  unsaved_ = true;
  look_up(uid, [this, uid, cpu_time, now = deps_.loop.wall_now()] {
    const std::vector<std::string>& groups = groups_of(uid);
    deps_.storage.add(protocol::OutsideUse{.uid = uid,
                                           .user = name_of(uid),
                                           .group = groups.empty() ? "" : groups.front(),
                                           .from = std::chrono::floor<Quarters>(now),
                                           .cpu_seconds = to_seconds(cpu_time)});
  });
}

void UserAccounts::note_ended(UserId uid, Duration cpu_time) {
  if (on_ended_) on_ended_(uid, cpu_time);
  // Its account is about to be written anyway.
  if (cpu_time > std::chrono::seconds(1)) save();
}

std::string UserAccounts::name_of(UserId uid) const {
  const auto found = users_.find(uid);
  return found != users_.end() && found->second.person.uid ? found->second.person.user
                                                           : std::to_string(uid);
}

std::vector<gang::UserStatus> UserAccounts::status() const {
  const std::vector<gang::UserStatus> scheduled = deps_.scheduler.users();
  std::vector<gang::UserStatus> all;
  all.reserve(users_.size());
  for (const auto& [uid, user] : users_) {
    const auto found = std::ranges::lower_bound(scheduled, uid, {}, &gang::UserStatus::uid);
    const bool known = found != scheduled.end() && found->uid == uid;
    gang::UserStatus& status = all.emplace_back(known ? *found : gang::UserStatus{uid});
    status.user = name_of(uid);
    status.cpu_seconds = to_seconds(user.used);
    status.outside_seconds = to_seconds(user.used_outside);
  }
  return all;
}

}  // namespace psched::daemon
