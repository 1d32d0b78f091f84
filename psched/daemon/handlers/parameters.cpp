#include "psched/daemon/handlers/parameters.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "config/parameters.h"
#include "config/spelling.h"
#include "config/text.h"
#include "psched/daemon/rpc/system_directory.h"
#include "psched/daemon/runtime/log.h"

namespace psched::daemon {
namespace {

constexpr std::string_view kAdminGroup = "/Global/AdminGroup";

gid_t id_of_admin_group(const DirectoryEntry& group) {
  if (group.id) return *group.id;
  throw Error("/Global/AdminGroup: there is no group '{}'; give one that exists, or a number",
              excerpt(group.name));
}

std::string folder_of(const std::string& path) { return lowered(path.substr(0, path.rfind('/'))); }

}  // namespace

limits::Database check_references(const Settings& settings) {
  if (!settings.admin_group.empty()) id_of_admin_group(look_up_group(settings.admin_group));
  check_not_open_to_all(settings.limits_file);
  return allocations::load_limits(settings.limits_file);
}

void check_not_open_to_all(const std::string& file) {
  struct stat found {};
  if (geteuid() != 0 || stat(file.c_str(), &found) != 0) return;
  if (S_ISREG(found.st_mode) && (found.st_mode & S_IWOTH) != 0) {
    throw Error("anyone may write to {}; check what is in it, and chmod o-w it", file);
  }
}

Parameters::Parameters(Dependencies dependencies) : deps_(dependencies) {
  deps_.limits.load(deps_.settings);
  std::vector<db::Override> overrides = deps_.saved.overrides();
  std::erase_if(overrides, [this](const db::Override& kept) {
    return configured_value(kept.path) != kept.configured;
  });
  // No client is waiting yet, so these lookups may block.
  const auto look_up = [this](const std::string& group) {
    if (!group.empty()) groups_[group] = deps_.directory.group_now(group);
  };
  look_up(deps_.settings.admin_group);
  for (const db::Override& kept : overrides) {
    if (same_letters(kept.path, kAdminGroup)) look_up(std::string(trim(kept.value)));
  }
  restore(overrides);
  for (const db::Override& kept : deps_.saved.overrides()) {
    log::info("{} is {}, as it was set at run time; psmgr unset undoes that", kept.path,
              kept.value);
  }
  deps_.limits.find_warnings([](const Warnings& /*logged*/) {});
}

// One that no longer holds, as when its file or its node has gone, must not take the rest with it.
void Parameters::restore(const std::vector<db::Override>& overrides) try {
  put_in_force(overrides);
} catch (const std::exception&) {
  put_in_force({});
  for (const db::Override& one : overrides) {
    std::vector<db::Override> with_it = deps_.saved.overrides();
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
std::string Parameters::configured_value(const std::string& path) const {
  for (const Parameter& parameter : list_parameters(deps_.configured)) {
    if (same_letters(parameter.path, path)) return parameter.value;
  }
  return {};
}

std::optional<gid_t> Parameters::administrators_in(const Settings& settings) const {
  if (settings.admin_group.empty()) return std::nullopt;
  const auto known = groups_.find(settings.admin_group);
  return id_of_admin_group(known != groups_.end() ? known->second
                                                  : DirectoryEntry{.name = settings.admin_group});
}

// If it throws, nothing has changed.
void Parameters::put_in_force(const std::vector<db::Override>& overrides) {
  Settings settings = deps_.configured;
  for (const db::Override& one : overrides) set_parameter(settings, one.path, one.value);
  const std::optional<gid_t> administrators = administrators_in(settings);
  deps_.scheduler.configure(settings);
  // An unrelated change must not fail over, or half pick up, a limits file that is being edited.
  const bool limits_changed = settings.limits_file != deps_.settings.limits_file ||
                              settings.use_queue_limits != deps_.settings.use_queue_limits;
  try {
    if (limits_changed) deps_.limits.load(settings);
  } catch (const std::exception&) {
    deps_.scheduler.configure(deps_.settings);
    throw;
  }
  deps_.settings = std::move(settings);
  deps_.authority.set_admin_group(administrators);
  deps_.saved.overrides() = overrides;
  log::set_level(deps_.settings.log_level);
  deps_.changes.note();
}

void Parameters::reload_limits(std::function<void(Warnings)> then) {
  deps_.limits.load(deps_.settings);
  log::info("the limits file has been read again");
  deps_.limits.find_warnings(std::move(then));
}

void Parameters::handle(const ClientPtr& client, const protocol::ListParameters& query) {
  client->reply(protocol::Parameters{
      query.exact ? std::vector{get_parameter(deps_.settings, query.path)}
                  : list_parameters(deps_.settings, query.path.empty() ? "/" : query.path)});
}

void Parameters::handle(const ClientPtr& client, const protocol::SetParameter& request) {
  deps_.authority.require_administrator(client->peer(), "set parameters");
  Settings trial = deps_.settings;
  if (request.value) set_parameter(trial, request.path, *request.value, request.value_type);
  if (trial.admin_group.empty() || trial.admin_group == deps_.settings.admin_group) {
    return set(client, request);
  }
  deps_.directory.find_group(trial.admin_group, kNameNeeded,
                             [this, client, request, name = trial.admin_group](const auto& found) {
                               client->serve([&] {
                                 groups_[name] = answered(found);
                                 set(client, request);
                               });
                             });
}

void Parameters::set(const ClientPtr& client, const protocol::SetParameter& request) {
  Settings trial = deps_.settings;
  if (request.value) set_parameter(trial, request.path, *request.value, request.value_type);
  const bool removes_partition = trial.partitions.size() < deps_.settings.partitions.size();
  if (!lowered(request.path).starts_with("/partition/")) {
    const Parameter parameter = get_parameter(trial, request.path);
    if (!parameter.changes_at_run_time) {
      throw Error("{} cannot change at run time; set it in psched.conf and restart the daemon",
                  parameter.path);
    }
  }

  std::vector<db::Override> overrides = deps_.saved.overrides();
  std::erase_if(overrides, [&](const db::Override& old) {
    return same_letters(old.path, request.path) ||
           (removes_partition && folder_of(old.path) == folder_of(request.path));
  });
  if (request.value)
    overrides.push_back({request.path, *request.value, configured_value(request.path)});
  put_in_force(overrides);
  const auto finish = [this, client, request](Warnings warnings) {
    deps_.audit.record(*client,
                       fmt::format("set {} to {}", request.path,
                                   request.value.value_or("what the configuration says")),
                       request.reason);
    deps_.saved.save_and_reply(client, protocol::Done{.warnings = std::move(warnings)});
  };
  if (request.value && same_letters(request.path, "/Global/LimitsFile"))
    return reload_limits(finish);
  const std::string problem =
      folder_of(request.path) == "/outside" ? deps_.outside.configure() : "";
  finish(problem.empty() ? Warnings{} : Warnings{problem});
}

}  // namespace psched::daemon
