#include "limits/totals.h"

#include <algorithm>
#include <array>

#include "config/error.h"
#include "config/spelling.h"

namespace psched::limits {
namespace {

// None for the total on what is posted, which refuses an application and makes none wait.
std::optional<gang::Resource> resource_of(Rule total) {
  using gang::Resource;
  constexpr std::array<std::optional<Resource>, kMeasures> kResources{
      Resource::cpus, Resource::memory, Resource::gpus, Resource::running, std::nullopt};
  return kResources.at(static_cast<std::size_t>(measure_of(total)));
}

}  // namespace

std::vector<gang::PoolLimits> pools_of(const std::vector<Quota>& quotas) {
  std::vector<gang::PoolLimits> pools;
  for (const Quota& quota : quotas) {
    gang::PoolLimits& pool = pools.emplace_back(gang::PoolLimits{quota.holder});
    for (const auto& [total, limit] : quota.totals) {
      const std::uint64_t unit = measure_of(total) == Measure::gpus ? gang::kWholeGpu : 1;
      if (const auto resource = resource_of(total))
        pool.limits.push_back({*resource, limit.value * unit, describe(total, limit)});
    }
  }
  return pools;
}

void check_within(const std::vector<Quota>& quotas, gang::Amounts amounts,
                  std::string_view fewer_cpus) {
  using gang::Resource;
  amounts[Resource::memory] = std::max<Bytes>(amounts[Resource::memory], 1);
  amounts[Resource::running] = 1;
  for (const gang::PoolLimits& pool : pools_of(quotas)) {
    const gang::Limit* limit = pool.refuses({}, amounts);
    if (limit == nullptr) continue;
    if (limit->resource == Resource::gpus) {
      throw Error("it needs more GPUs than the total {}; ask for fewer, or for a higher limit",
                  limit->words);
    }
    if (limit->most == 0)
      throw Error("the total {} lets nothing run; ask an administrator", limit->words);
    const std::uint64_t needed = amounts[limit->resource];
    const bool cpus = limit->resource == Resource::cpus;
    throw Error("it needs {}, which is past the total {}; {}, or ask for a higher limit",
                cpus ? counted(needed, "CPU") : describe_size(needed), limit->words,
                cpus ? fewer_cpus : "lower -m or -n");
  }
}

std::uint64_t in_use(Rule total, const gang::Pool* pool) {
  if (pool == nullptr) return 0;
  const auto resource = resource_of(total);
  return resource ? pool->used[*resource] : pool->posted;
}

std::string describe_use(Rule total, const gang::Pool* pool) {
  const std::uint64_t used = in_use(total, pool);
  if (measure_of(total) == Measure::gpus)
    return fmt::format("{:g}", static_cast<double>(used) / gang::kWholeGpu);
  return measure_of(total) == Measure::memory ? describe_size(used) : std::to_string(used);
}

std::optional<std::string> why_not_posted(const Quota& quota, const gang::Pool* pool) {
  for (const auto& [total, limit] : quota.totals) {
    const std::uint64_t posted = in_use(total, pool);
    if (resource_of(total) || posted < limit.value) continue;
    return fmt::format("{} has {} posted, the most that {} allows; wait for some to start",
                       quota.holder, counted(posted, "application"), describe(total, limit));
  }
  return std::nullopt;
}

}  // namespace psched::limits
