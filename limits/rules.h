// What only the limits file can set: times, the weight, and totals over several applications.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "limits/limits.h"

namespace psched::limits {

PSCHED_ENUM(Rule, weight, max_time, default_time, user_cpus, user_mem, user_gpus, user_running,
            user_posted, group_cpus, group_mem, group_gpus, group_running, group_posted);

// Times are in seconds, and a weight is in thousandths.
using Rules = std::map<Rule, Limit>;

inline constexpr std::uint64_t kUnitWeight = 1000;

constexpr bool is_time(Rule rule) { return rule == Rule::max_time || rule == Rule::default_time; }
constexpr bool is_total(Rule rule) { return rule >= Rule::user_cpus; }
constexpr bool is_group_total(Rule rule) { return rule >= Rule::group_cpus; }

// What a total adds up, in the order in which Rule has them.
enum class Measure : unsigned char { cpus, memory, gpus, running, posted };
inline constexpr std::size_t kMeasures = 5;

constexpr Measure measure_of(Rule total) {
  return Measure((static_cast<std::size_t>(total) - static_cast<std::size_t>(Rule::user_cpus)) %
                 kMeasures);
}

std::uint64_t parse_amount(Rule rule, std::string_view text);
std::string format_amount(Rule rule, std::uint64_t amount);

// "user_cpus=8 from default in /etc/psched.limits"
std::string describe(Rule rule, const Limit& limit);

}  // namespace psched::limits
