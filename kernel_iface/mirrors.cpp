#include "kernel_iface/mirrors.h"

#include <algorithm>

#include "config/error.h"
#include "config/hash.h"
#include "kernel_iface/cgroup_programs.h"
#include "kernel_iface/clock.h"
#include "kernel_iface/kernel_text.h"
#include "kernel_iface/limit_files.h"

namespace psched::kernel {
namespace {

constexpr std::string_view kMirrorPrefix = "from-";

// We cannot hold the original's members back, and applications must still get on beside them.
std::uint64_t left_of(std::uint64_t limit, std::uint64_t used) {
  return std::max(limit - std::min(limit, used), limit / 10);
}

// What the group's members have of the thing that this file limits. Their files' cache would
// give way.
std::optional<std::uint64_t> amount_used(const Cgroup& group, std::string_view file) {
  if (file == "pids.max") return leading_number(group.read("pids.current"));
  if (file == "memory.swap.max") return leading_number(group.read("memory.swap.current"));
  if (!file.starts_with("memory.")) return std::nullopt;
  const std::string counts = group.read("memory.stat");
  return keyed_number(counts, "anon ") + keyed_number(counts, "shmem ");
}

// cpu.max is "QUOTA PERIOD".
std::string quota_left(std::string_view limit, double cpus_used) {
  constexpr std::uint64_t kLeastQuota = 1'000;
  const std::uint64_t period = leading_number(split_blanks(limit).at(1));
  const auto used = static_cast<std::uint64_t>(cpus_used * static_cast<double>(period));
  return fmt::format("{} {}", std::max(left_of(leading_number(limit), used), kLeastQuota), period);
}

void write_device_list(const Cgroup& group, std::string_view old, std::string_view wanted) {
  const auto allowed = split(wanted, '\n');
  for (const std::string_view line : split(old, '\n')) {
    if (std::ranges::count(allowed, line) == 0) group.write("devices.deny", line);
  }
  for (const std::string_view line : allowed) group.try_write("devices.allow", line);
}

// A device may have gone since, and its limit with it.
void write_device_limits(const Cgroup& group, const LimitFile& file, std::string_view old,
                         std::string_view wanted) {
  for (const std::string_view line : split(old, '\n')) {
    const std::string_view device = line.substr(0, line.find(' ') + 1);
    if (!keyed_line(wanted, device))
      group.try_write(file.name, fmt::format("{}{}", device, file.no_limit));
  }
  for (const std::string_view line : split(wanted, '\n')) {
    if (!group.try_write(file.name, line) && errno != ENODEV)
      throw_errno("cannot write {} to {}/{}", line, group.path(), file.name);
  }
}

std::string_view limit_in(const std::map<std::string, std::string>& limits, const LimitFile& file) {
  const auto found = limits.find(std::string(file.name));
  if (found != limits.end()) return found->second;
  return file.per_device ? "" : file.no_limit;
}

void write_limit(const Cgroup& group, const LimitFile& file, std::string_view old,
                 std::string_view wanted) {
  // Backend::plan() has judged what a missing controller costs.
  if (old == wanted || !group.has(file.name)) return;
  if (file.name == kLegacyDevices) return write_device_list(group, old, wanted);
  if (file.per_device) return write_device_limits(group, file, old, wanted);
  group.write(file.name, wanted);
}

}  // namespace

// The name is for whoever reads the tree, and the hash tells apart groups of the same name.
Cgroup mirror_in(const Cgroup& parent, const LimitedGroup& original) {
  constexpr std::size_t kLongestName = 40;
  std::string name = Cgroup(original.path).name().substr(0, kLongestName);
  std::ranges::replace_if(
      name, [](unsigned char byte) { return std::isalnum(byte) == 0; }, '-');
  return parent.child(
      fmt::format("{}{}-{:012x}", kMirrorPrefix, name, stable_hash(original.path) >> 16U));
}

bool is_mirror(const Cgroup& group) { return group.name().starts_with(kMirrorPrefix); }

std::vector<Cgroup> mirrors_above(const Cgroup& group) {
  std::vector<Cgroup> mirrors;
  for (Cgroup up = group.parent(); is_mirror(up); up = up.parent()) mirrors.push_back(up);
  return mirrors;
}

void Mirrors::make(const std::vector<Mirror>& mirrors) {
  for (const auto& [path, original] : mirrors) {
    const Cgroup group(path);
    const bool is_new = !group.exists();
    if (is_new) {
      kept_.erase(path);
      group.parent().make();  // A tree in a v1 hierarchy is made when it is first needed.
      group.make();
      if (original.controller.empty())
        delegate(group, split_blanks(group.read("cgroup.controllers")));
    }
    const auto known = kept_.find(path);
    if (known != kept_.end() && known->second.original == original) continue;
    Kept kept = known != kept_.end()
                    ? known->second
                    : Kept{original, LimitedGroup::read(group, original.controller).limits};
    update(group, kept);
    // Only now, so that no later application takes a mirror that lacks a limit for a whole one.
    kept_[path] = std::move(kept);
  }
}

void Mirrors::adopt(const std::vector<Mirror>& mirrors) {
  for (const auto& [path, original] : mirrors) {
    if (kept_.contains(path)) continue;
    kept_[path] = {original, LimitedGroup::read(Cgroup(path), original.controller).limits};
  }
}

std::vector<std::string> Mirrors::refresh() {
  std::erase_if(kept_, [](const auto& each) { return !Cgroup(each.first).exists(); });
  std::vector<std::string> failures;
  for (auto& [path, kept] : kept_) {
    try {
      update(Cgroup(path), kept);
    } catch (const std::exception& error) {
      failures.emplace_back(error.what());
    }
  }
  return failures;
}

// An original that has gone leaves the limits as they were last seen.
void Mirrors::update(const Cgroup& mirror, Kept& kept) {
  const Cgroup original(kept.original.path);
  LimitedGroup seen = LimitedGroup::read(original, kept.original.controller);
  const bool is_there = original.exists();
  if (is_there) kept.original = std::move(seen);

  const std::map<std::string, std::string> wanted = limits_left(kept);
  for (const LimitFile& file : kLimitFiles) {
    if (file.controller == kept.original.controller)
      write_limit(mirror, file, limit_in(kept.written, file), limit_in(wanted, file));
  }
  kept.written = wanted;

  if (!kept.original.controller.empty()) return;
  const CgroupPrograms programs(mirror);
  is_there ? programs.share(CgroupPrograms(original))
           : programs.load_device_rules(kept.original.device_rules);
}

std::map<std::string, std::string> Mirrors::limits_left(Kept& kept) {
  const Cgroup original(kept.original.path);
  std::map<std::string, std::string> limits = kept.original.limits;
  for (auto& [file, limit] : limits) {
    if (const auto used = amount_used(original, file))
      limit = std::to_string(left_of(leading_number(limit), *used));
  }
  const auto quota = limits.find("cpu.max");
  if (quota == limits.end()) return limits;

  CpuUse use{now(), Duration(keyed_number(original.read("cpu.stat"), "usage_usec "))};
  if (!kept.cpu_use) kept.cpu_use = use;
  // Over less time, the burst that one period allows would pass for steady use.
  if (const Duration elapsed = use.when - kept.cpu_use->when; elapsed >= std::chrono::seconds(1)) {
    use.cpus = std::max(0.0, to_seconds(use.total - kept.cpu_use->total) / to_seconds(elapsed));
    kept.cpu_use = use;
  }
  quota->second = quota_left(quota->second, kept.cpu_use->cpus);
  return limits;
}

}  // namespace psched::kernel
