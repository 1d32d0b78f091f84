#include "psched/daemon/administration.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "config/parameters.h"
#include "config/spelling.h"
#include "config/text.h"
#include "psched/daemon/log.h"

namespace psched::daemon {
namespace {

constexpr std::string_view kAdminGroup = "/Global/AdminGroup";

gid_t id_of_admin_group(const Named& group) {
  if (group.id) return *group.id;
  throw Error("/Global/AdminGroup: there is no group '{}'; give one that exists, or a number",
              excerpt(group.name));
}

std::string folder_of(const std::string& path) { return lowered(path.substr(0, path.rfind('/'))); }

void check_label(unsigned index, const std::string& label) {
  constexpr std::size_t kLongest = 32;
  if (index >= gang::NodeAttributes().labels.size()) {
    throw Error("there is no label{}; a node has label0 to label3", index);
  }
  if (label.size() > kLongest || printable(label) != label) {
    throw Error("a label is at most {} characters, and none of them a control character", kLongest);
  }
}

}  // namespace

void check_references(const Settings& settings, const protocol::RunDirectory& directory) {
  if (!settings.admin_group.empty()) id_of_admin_group(look_up_group(settings.admin_group));
  check_not_open_to_all(settings.limits_file);
  jobs::Jobs(directory).configure(settings);
}

void check_not_open_to_all(const std::string& file) {
  struct stat found {};
  if (geteuid() != 0 || stat(file.c_str(), &found) != 0) return;
  if (S_ISREG(found.st_mode) && (found.st_mode & S_IWOTH) != 0) {
    throw Error("anyone may write to {}; check what is in it, and chmod o-w it", file);
  }
}

Administration::Administration(Core& core, Lifecycle& lifecycle, Moves& moves)
    : core_(core), lifecycle_(lifecycle), moves_(moves) {
  core_.jobs.configure(core_.settings);
  std::vector<store::Override> overrides = core_.standing.overrides;
  std::erase_if(overrides, [this](const store::Override& kept) {
    return configured_value(kept.path) != kept.configured;
  });
  // No client is waiting yet, so these lookups may block.
  const auto look_up = [this](const std::string& group) {
    if (!group.empty()) groups_[group] = look_up_group(group);
  };
  look_up(core_.settings.admin_group);
  for (const store::Override& kept : overrides) {
    if (same_letters(kept.path, kAdminGroup)) look_up(std::string(trim(kept.value)));
  }
  restore(overrides);
  for (const store::Override& kept : core_.standing.overrides) {
    log::info("{} is {}, as it was set at run time; psmgr unset undoes that", kept.path,
              kept.value);
  }
  for (const gang::NodeStatus& node : core_.scheduler.nodes()) {
    const auto kept = core_.standing.nodes.find(node.nid);
    if (kept != core_.standing.nodes.end())
      core_.scheduler.set_node_attributes(node.nid, kept->second);
  }
}

// One that no longer holds, as when its file or its node has gone, must not take the rest with it.
void Administration::restore(const std::vector<store::Override>& overrides) try {
  put_in_force(overrides);
} catch (const std::exception&) {
  put_in_force({});
  for (const store::Override& one : overrides) {
    std::vector<store::Override> with_it = core_.standing.overrides;
    with_it.push_back(one);
    try {
      put_in_force(with_it);
    } catch (const std::exception& error) {
      log::warning("{} {} was set at run time, and is dropped: {}", one.path, one.value,
                   error.what());
    }
  }
}

// Empty for a partition that only exists since it was set at run time.
std::string Administration::configured_value(const std::string& path) const {
  for (const Parameter& parameter : list_parameters(core_.setup.configured)) {
    if (same_letters(parameter.path, path)) return parameter.value;
  }
  return {};
}

std::optional<gid_t> Administration::administrators_in(const Settings& settings) const {
  if (settings.admin_group.empty()) return std::nullopt;
  const auto known = groups_.find(settings.admin_group);
  return id_of_admin_group(known != groups_.end() ? known->second
                                                  : Named{.name = settings.admin_group});
}

// If it throws, nothing has changed.
void Administration::put_in_force(const std::vector<store::Override>& overrides) {
  Settings settings = core_.setup.configured;
  for (const store::Override& one : overrides) set_parameter(settings, one.path, one.value);
  const std::optional<gid_t> administrators = administrators_in(settings);
  core_.scheduler.configure(settings);
  // An unrelated change must not fail over, or half pick up, a limits file that is being edited.
  const bool limits_changed = settings.limits_file != core_.settings.limits_file ||
                              settings.use_queue_limits != core_.settings.use_queue_limits;
  try {
    if (limits_changed) check_not_open_to_all(settings.limits_file);
    if (limits_changed) core_.jobs.configure(settings);
  } catch (const std::exception&) {
    core_.scheduler.configure(core_.settings);
    throw;
  }
  core_.settings = std::move(settings);
  core_.administrators = administrators;
  core_.standing.overrides = overrides;
  log::set_level(core_.settings.log_level);
  lifecycle_.readmit_all();
  core_.changed();
}

void Administration::reload_limits() {
  check_not_open_to_all(core_.settings.limits_file);
  core_.jobs.configure(core_.settings);
  log::info("the limits file has been read again");
}

void Administration::handle(const ClientPtr& client, const protocol::ListParameters& query) {
  client->reply(protocol::Parameters{
      query.exact ? std::vector{get_parameter(core_.settings, query.path)}
                  : list_parameters(core_.settings, query.path.empty() ? "/" : query.path)});
}

void Administration::handle(const ClientPtr& client, const protocol::SetParameter& request) {
  core_.require_administrator(client->peer(), "set parameters");
  Settings trial = core_.settings;
  if (request.value) set_parameter(trial, request.path, *request.value, request.value_type);
  if (trial.admin_group.empty() || trial.admin_group == core_.settings.admin_group) {
    return set(client, request);
  }
  core_.names.find_group(trial.admin_group, kNameNeeded,
                         [this, client, request, name = trial.admin_group](const auto& found) {
                           client->resume([&] {
                             groups_[name] = answered(found);
                             set(client, request);
                           });
                         });
}

void Administration::set(const ClientPtr& client, const protocol::SetParameter& request) {
  Settings trial = core_.settings;
  if (request.value) set_parameter(trial, request.path, *request.value, request.value_type);
  const bool removes_partition = trial.partitions.size() < core_.settings.partitions.size();
  if (!lowered(request.path).starts_with("/partition/")) {
    const Parameter parameter = get_parameter(trial, request.path);
    if (!parameter.changes_at_run_time) {
      throw Error("{} cannot change at run time; set it in psched.conf and restart the daemon",
                  parameter.path);
    }
  }

  std::vector<store::Override> overrides = core_.standing.overrides;
  std::erase_if(overrides, [&](const store::Override& old) {
    return same_letters(old.path, request.path) ||
           (removes_partition && folder_of(old.path) == folder_of(request.path));
  });
  if (request.value)
    overrides.push_back({request.path, *request.value, configured_value(request.path)});
  put_in_force(overrides);
  if (request.value && same_letters(request.path, "/Global/LimitsFile")) reload_limits();
  log::info("{} set {} to {}", client->user_name(), request.path,
            request.value.value_or("what the configuration says"));
  core_.reply_when_stored(client);
}

void Administration::handle(const ClientPtr& client, const protocol::SetNodes& request) {
  core_.require_administrator(client->peer(), "change nodes");
  for (const auto& [index, label] : request.labels) check_label(index, label);
  std::map<Nid, gang::NodeAttributes> changed;
  for (const Nid nid : request.nodes) {
    gang::NodeAttributes& node = changed[nid] = core_.scheduler.node_attributes(nid);
    node.state = request.state.value_or(node.state);
    node.role = request.role.value_or(node.role);
    for (const auto& [index, label] : request.labels) node.labels.at(index) = label;
  }
  for (const auto& [nid, attributes] : changed) {
    core_.scheduler.set_node_attributes(nid, attributes);
    core_.standing.nodes[nid] = attributes;
  }
  if (request.state)
    log::info("nodes {} are {}", format_ids(request.nodes), name_of(*request.state));
  if (request.state != gang::NodeState::admindown) return core_.reply_when_stored(client);
  moves_.when_at_rest([this, client, nodes = request.nodes] { report_drain(client, nodes); });
}

void Administration::report_drain(const ClientPtr& client, const NodeSet& nodes) {
  std::string stayers;
  for (const auto& [apid, app] : core_.applications) {
    if (app.alive() && gang::nodes_of(app.entry.places).intersects(nodes)) {
      stayers += fmt::format("{}{}", stayers.empty() ? "" : ", ", apid);
    }
  }
  core_.reply_when_stored(
      client,
      protocol::Done{stayers.empty()
                         ? ""
                         : fmt::format("these applications have nowhere to go yet, and run on "
                                       "there until they have: {}",
                                       stayers)});
}

}  // namespace psched::daemon
