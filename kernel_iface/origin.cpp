#include "kernel_iface/origin.h"

#include <algorithm>

#include "kernel_iface/cgroup_programs.h"
#include "kernel_iface/kernel_text.h"
#include "kernel_iface/limit_files.h"

namespace psched::kernel {
namespace {

// As for the period that a new group has, so that one number says all.
std::string quota_for_default_period(const Cgroup& group, std::string_view quota) {
  constexpr std::uint64_t kDefaultPeriod = 100'000;
  constexpr std::uint64_t kLeastQuota = 1'000;
  const auto period = std::max<std::uint64_t>(leading_number(group.read("cpu.cfs_period_us")), 1);
  return std::to_string(std::max(leading_number(quota) * kDefaultPeriod / period, kLeastQuota));
}

}  // namespace

LimitedGroup LimitedGroup::read(const Cgroup& group, const std::string& controller) {
  LimitedGroup found{.path = group.path(), .controller = controller};
  for (const LimitFile& file : kLimitFiles) {
    if (file.controller != controller) continue;
    std::string limit = group.read(file.name);
    // An empty list of devices allows none.
    if (limit.empty() && file.name != kLegacyDevices) continue;
    if (!file.per_device && limit.starts_with(file.no_limit)) continue;
    if (file.name == kLegacyQuota) limit = quota_for_default_period(group, limit);
    found.limits.emplace(file.name, std::move(limit));
  }
  if (controller.empty()) {
    const CgroupPrograms programs(group);
    found.device_rules = programs.device_rules();
    found.filters_network = programs.filters_network();
  }
  return found;
}

void Origin::widen_to_step() {
  for (auto& [controller, path] : groups) {
    if (const Cgroup own(path); own.name().starts_with("task_")) path = own.parent().path();
  }
}

bool Origin::has_device_rules() const {
  return std::ranges::any_of(limited, [](const LimitedGroup& group) {
    return !group.device_rules.empty() || group.controller == "devices";
  });
}

bool Origin::limits_swap() const {
  return std::ranges::any_of(
      limited, [](const LimitedGroup& group) { return group.limits.contains("memory.swap.max"); });
}

bool Origin::limits_memory() const {
  return legacy_memory_limit() || std::ranges::any_of(limited, [](const LimitedGroup& group) {
           return group.limits.contains("memory.max") || group.limits.contains("memory.high");
         });
}

std::optional<Bytes> Origin::legacy_memory_limit() const {
  std::optional<Bytes> tightest;
  for (const LimitedGroup& group : limited) {
    const auto limit = group.limits.find(std::string(kLegacyMemory));
    if (limit == group.limits.end()) continue;
    tightest = std::min(leading_number(limit->second), tightest.value_or(UINT64_MAX));
  }
  return tightest;
}

}  // namespace psched::kernel
