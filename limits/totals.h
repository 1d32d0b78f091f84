// Turns the totals of users and groups into the scheduler's pools.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gang/resources/pool.h"
#include "limits/database.h"

namespace psched::limits {

std::vector<gang::PoolLimits> pools_of(const std::vector<Quota>& quotas);

// Throws if an application would be past a total even by itself. `fewer_cpus` says how it could
// do with fewer.
void check_within(const std::vector<Quota>& quotas, gang::Amounts amounts,
                  std::string_view fewer_cpus);

// `pool` is the holder's, and null while that has no application.
std::uint64_t in_use(Rule total, const gang::Pool* pool);
std::string describe_use(Rule total, const gang::Pool* pool);
std::optional<std::string> why_not_posted(const Quota& quota, const gang::Pool* pool);

}  // namespace psched::limits
