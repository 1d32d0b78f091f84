// What each user has used: it charges their share, keeps that over a restart, and stores what they
// have used outside psched.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "gang/api/scheduler.h"
#include "psched/daemon/apps/app_table.h"
#include "psched/daemon/runtime/changes.h"

namespace psched::daemon {

class UserAccounts {
 public:
  struct Dependencies {
    const Loop& loop;
    Storage& storage;
    Directory& directory;
    Changes& changes;
    gang::Scheduler& scheduler;
    const allocations::Allocations& allocations;
  };

  explicit UserAccounts(Dependencies dependencies) : deps_(dependencies) {}

  // What an earlier daemon remembered. The settings must be in force.
  void restore();
  void save();

  // Learns a user's name and groups, and gives them their weight.
  void introduce(const gang::Posting& posting);
  // After a change to the limits file.
  void reweigh();

  // CPU time since the last call.
  void count(const Application& app, Duration cpu_time);
  // So that name_of() and groups_of() come to know them.
  void look_up(
      UserId uid, Task then = [] {});
  // The scheduler counts GPUs by itself, and that has to be saved too.
  void note_gpu_use() { unsaved_ = true; }
  void count_outside(UserId uid, Duration cpu_time);
  // An application has left, having used this much in all.
  void note_ended(UserId uid, Duration cpu_time);
  void on_ended(std::function<void(UserId, Duration)> task) { on_ended_ = std::move(task); }

  std::string name_of(UserId uid) const;
  const std::vector<std::string>& groups_of(UserId uid) { return users_[uid].person.groups; }
  std::vector<gang::UserStatus> status() const;

 private:
  struct User {
    limits::Person person;
    Duration used{};
    Duration used_outside{};
  };

  void know(limits::Person person);

  Dependencies deps_;
  std::map<UserId, User> users_;
  std::function<void(UserId, Duration)> on_ended_;
  bool unsaved_ = false;
};

}  // namespace psched::daemon
