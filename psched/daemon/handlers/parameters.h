// Reads and sets parameters, and keeps what was set over a restart. Nothing else changes the
// Settings.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "psched/daemon/apps/audit.h"
#include "psched/daemon/handlers/site_limits.h"
#include "psched/daemon/outside/outside_work.h"
#include "psched/daemon/rpc/authority.h"
#include "psched/daemon/storage/saved_state.h"

namespace psched::daemon {

// Throws if the settings name a group or a limits file that will not do.
limits::Database check_references(const Settings& settings);
// Root acts on what such a file says, so it throws if anyone at all may write to it.
void check_not_open_to_all(const std::string& file);

class Parameters {
 public:
  struct Dependencies {
    const Settings& configured;
    Settings& settings;
    Directory& directory;
    Authority& authority;
    Audit& audit;
    Changes& changes;
    SavedState& saved;
    gang::Scheduler& scheduler;
    SiteLimits& limits;
    OutsideWork& outside;
  };

  // Puts in force the configuration, and over it what was set at run time under an earlier daemon.
  explicit Parameters(Dependencies dependencies);

  void handle(const ClientPtr& client, const protocol::ListParameters& query);
  void handle(const ClientPtr& client, const protocol::SetParameter& request);
  // If it throws, the old limits stay.
  void reload_limits(std::function<void(Warnings)> then);

 private:
  void set(const ClientPtr& client, const protocol::SetParameter& request);
  std::optional<gid_t> administrators_in(const Settings& settings) const;
  void restore(const std::vector<db::Override>& overrides);
  void put_in_force(const std::vector<db::Override>& overrides);
  std::string configured_value(const std::string& path) const;

  Dependencies deps_;
  // What the directory said of the groups that /Global/AdminGroup has named.
  std::map<std::string, DirectoryEntry> groups_;
};

}  // namespace psched::daemon
