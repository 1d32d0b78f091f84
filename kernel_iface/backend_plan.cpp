// Where an apteam's groups go, so that it keeps the limits that its submitter has.

#include "kernel_iface/backend.h"

#include <unistd.h>

#include <algorithm>

#include "config/error.h"
#include "config/spelling.h"
#include "kernel_iface/mirrors.h"

namespace psched::kernel {
namespace {

// A user can nest groups by the thousand in a subtree of their own, and each level costs us several
// reads. What root has set lies far nearer the top.
std::optional<Cgroup> near_the_top(std::optional<Cgroup> group) {
  constexpr std::ptrdiff_t kDeepest = 24;
  if (!group) return group;
  for (auto depth = std::ranges::count(group->path(), '/'); depth > kDeepest; --depth) {
    group = group->parent();
  }
  return group;
}

// The groups that a member of `group` leaves when it moves into `tree`, the nearest first.
std::vector<Cgroup> groups_left(std::optional<Cgroup> group, const Cgroup& tree) {
  std::vector<Cgroup> left;
  for (group = near_the_top(group); group && !group->encloses(tree); group = group->parent())
    left.push_back(*group);
  return left;
}

// `name` is "cpus" or "mems".
std::string effective_cpuset(const std::vector<Cgroup>& groups, std::string_view name) {
  for (const Cgroup& group : groups) {
    std::string ids = group.read(fmt::format("cpuset.{}.effective", name));
    if (ids.empty()) ids = group.read(fmt::format("cpuset.effective_{}", name));
    if (!ids.empty()) return ids;
  }
  return {};
}

}  // namespace

std::optional<CpuSet> Backend::cpuset_of(pid_t pid) const {
  if (!cpuset_) return std::nullopt;
  const std::string cpus =
      effective_cpuset(groups_left(cpuset_->hierarchy.group_of(pid), cpuset_->group), "cpus");
  return cpus.empty() ? std::nullopt : std::optional(parse_ids<CpuSet>(cpus));
}

Origin Backend::origin_of(pid_t pid) const {
  const std::string listing = list_cgroups_of(pid);
  Origin origin;
  for (const Tree& tree : mirror_trees_) {
    const auto own = near_the_top(tree.hierarchy.group_in(listing));
    if (own && !own->encloses(tree.group)) origin.groups[tree.hierarchy.controller()] = own->path();
  }
  origin.limited = limited_groups(origin);
  if (!cpuset_) return origin;
  std::vector<Cgroup> left = groups_left(cpuset_->hierarchy.group_in(listing), cpuset_->group);
  // Another apteam's -ss is its own.
  std::erase_if(left, [this](const Cgroup& group) { return cpuset_->group.encloses(group); });
  const std::string mems = effective_cpuset(left, "mems");
  if (mems.empty()) return origin;
  const auto ours = parse_ids<NumaSet>(effective_cpuset({cpuset_->group}, "mems"));
  if (const auto theirs = parse_ids<NumaSet>(mems); !theirs.includes(ours))
    origin.numa = theirs & ours;
  return origin;
}

// As they are now, or as the origin remembers those that have gone.
std::vector<LimitedGroup> Backend::limited_groups(const Origin& origin) const {
  std::vector<LimitedGroup> limited;
  for (const Tree& tree : mirror_trees_) {
    const auto own = origin.groups.find(tree.hierarchy.controller());
    if (own == origin.groups.end()) continue;
    for (const Cgroup& left : groups_left(Cgroup(own->second), tree.group)) {
      // Another apteam's -m is its own.
      if (tree.group.encloses(left) && !is_mirror(left)) continue;
      LimitedGroup group = LimitedGroup::read(left, own->first);
      if (!left.exists()) {
        const auto known = std::ranges::find(origin.limited, left.path(), &LimitedGroup::path);
        group = known == origin.limited.end() ? LimitedGroup() : *known;
      }
      if (group.limits_anything()) limited.insert(limited.begin(), std::move(group));
    }
  }
  return limited;
}

// The first limit that no group of ours could have, in words.
std::optional<std::string> Backend::limit_out_of_reach(
    const std::vector<LimitedGroup>& groups) const {
  for (const LimitedGroup& group : groups) {
    for (const auto& [file, limit] : group.limits) {
      if (group.controller.empty() && !can_set(file))
        return fmt::format("{} in {}", file, group.path);
    }
  }
  return std::nullopt;
}

bool Backend::can_set(const std::string& file) const {
  return std::ranges::count(unified_controllers_, file.substr(0, file.find('.'))) > 0;
}

ApteamRecord Backend::plan(const std::string& name, const Origin& origin, Birth birth,
                           const DeviceFilter& filter) const {
  ApteamRecord record{.kind = kind_, .numa = origin.numa};
  if (!freezer_) return record;
  std::vector<LimitedGroup> limited = limited_groups(origin);
  // systemd gives one to each of a user's terminals, and so to that of their personal daemon too.
  if (geteuid() != 0 && !can_set("pids.max")) {
    for (LimitedGroup& group : limited) group.limits.erase("pids.max");
    std::erase_if(limited, [](const LimitedGroup& group) { return !group.limits_anything(); });
  }
  if (const auto limit = limit_out_of_reach(limited)) {
    // It stays where it is, and is stopped by signals.
    if (birth == Birth::at_origin) return {};
    throw Error(
        "it would shed the limit {}, since the daemon's cgroup lacks that controller; leave out "
        "--detach, or have the daemon started by its systemd unit or given /Kernel/CgroupRoot",
        *limit);
  }

  Cgroup home = freezer_->group;
  for (const Tree& tree : mirror_trees_) {
    const std::string& controller = tree.hierarchy.controller();
    // It need not leave its v1 groups, so these are only for one that never was in them.
    const bool has_filter = !filter.empty() && filter_ == Filter::legacy && controller == "devices";
    const bool stays = birth == Birth::at_origin && !has_filter;
    if (!controller.empty() && (stays || controller == "memory")) continue;
    Cgroup inner = tree.group;
    for (const LimitedGroup& group : limited) {
      if (group.controller != controller) continue;
      inner = mirror_in(inner, group);
      record.mirrors.push_back({inner.path(), group});
    }
    if (controller.empty()) home = inner;
    if (has_filter) record.devices = inner.child(name).path();
  }

  record.freezer = home.child(name).path();
  if (!filter.empty() && filter_ == Filter::unified) record.devices = record.freezer;
  if (!record.devices.empty()) record.filter = filter;
  const auto group_in = [&](const Tree& tree) {
    const bool same_tree = tree.group.path() == freezer_->group.path();
    return same_tree ? record.freezer : tree.group.child(name).path();
  };
  if (cpuset_) record.cpuset = group_in(*cpuset_);
  if (controls_memory_) record.memory = record.freezer;
  // A group of its own in the v1 CPU hierarchy would free it from its quota.
  const bool has_legacy_quota = std::ranges::count(limited, "cpu", &LimitedGroup::controller) > 0;
  if (cpu_ && !has_legacy_quota) record.cpu = group_in(*cpu_);
  return record;
}

}  // namespace psched::kernel
