#include "limits/limits.h"

#include <cmath>

#include "config/spelling.h"

namespace psched::limits {

std::uint64_t parse_amount(Resource resource, std::string_view text) {
  constexpr std::int64_t kMostProcessors = 1'000'000'000;
  switch (resource) {
    case Resource::mppe:
    case Resource::mppssp:
      return parse_integer(text, 0, kMostProcessors);
    case Resource::pmppt:
      return std::llround(to_seconds(parse_duration(text)));
    default:
      return parse_size(text, 1);
  }
}

std::string format_amount(Resource resource, std::uint64_t amount) {
  switch (resource) {
    case Resource::mppe:
    case Resource::mppssp:
      return std::to_string(amount);
    case Resource::pmppt:
      return format_duration(std::chrono::seconds(amount));
    default:
      return format_size(amount);
  }
}

std::string describe(Resource resource, const Limit& limit) {
  return fmt::format("{}={} from {}", name_of(resource), format_amount(resource, limit.value),
                     limit.source);
}

Limits lesser(Limits first, const Limits& second) {
  for (const auto& [resource, limit] : second) {
    Limit& kept = first.try_emplace(resource, limit).first->second;
    if (limit.value < kept.value) kept = limit;
  }
  return first;
}

}  // namespace psched::limits
