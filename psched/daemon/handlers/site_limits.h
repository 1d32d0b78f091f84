// The limits file: reading it, warning of what is amiss in it, and showing what it gives a user.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "psched/daemon/apps/lifecycle.h"

namespace psched::daemon {

using Warnings = std::vector<std::string>;

// For a check before there is a daemon. It blocks on the directory of users.
Warnings warnings_about(const limits::Database& database);

class SiteLimits {
 public:
  struct Dependencies {
    const Settings& settings;
    Loop& loop;
    Directory& directory;
    allocations::Allocations& allocations;
    const gang::Scheduler& scheduler;
    SchedulerLink& link;
    Lifecycle& lifecycle;
    const UserAccounts& accounts;
  };

  explicit SiteLimits(Dependencies dependencies) : deps_(dependencies) {}

  // Reads the file that these settings name, and holds the applications to it. If it throws, the
  // old limits stay.
  void load(const Settings& settings);
  // Logs them, too.
  void find_warnings(std::function<void(Warnings)> then);

  void handle(const ClientPtr& client, const protocol::QueryLimits& query);

 private:
  struct Check {
    std::vector<limits::Database::Mention> left;  // The last first.
    Warnings warnings;
    std::function<void(Warnings)> then;
  };

  void check_next(const std::shared_ptr<Check>& check);
  protocol::UserLimits report(const DirectoryEntry& user) const;

  Dependencies deps_;
};

}  // namespace psched::daemon
