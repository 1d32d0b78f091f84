// Parameters and node attributes: reading them, changing them, and keeping them over a restart.
#pragma once

#include "psched/daemon/moves.h"

namespace psched::daemon {

// Throws if the settings name a group or a limits file that will not do.
void check_references(const Settings& settings, const protocol::RunDirectory& directory);

// Root acts on what such a file says, so it throws if anyone at all may write to it.
void check_not_open_to_all(const std::string& file);

class Administration {
 public:
  // Puts in force the configuration, and over it what was set at run time under an earlier daemon.
  Administration(Core& core, Lifecycle& lifecycle, Moves& moves);

  void handle(const ClientPtr& client, const protocol::ListParameters& query);
  void handle(const ClientPtr& client, const protocol::SetParameter& request);
  void handle(const ClientPtr& client, const protocol::SetNodes& request);
  void reload_limits();

 private:
  void set(const ClientPtr& client, const protocol::SetParameter& request);
  std::optional<gid_t> administrators_in(const Settings& settings) const;
  void restore(const std::vector<store::Override>& overrides);
  void put_in_force(const std::vector<store::Override>& overrides);
  std::string configured_value(const std::string& path) const;
  void report_drain(const ClientPtr& client, const NodeSet& nodes);

  Core& core_;
  Lifecycle& lifecycle_;
  Moves& moves_;
  // What the directory said of the groups that /Global/AdminGroup has named.
  std::map<std::string, Named> groups_;
};

}  // namespace psched::daemon
