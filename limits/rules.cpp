#include "limits/rules.h"

#include <cmath>

#include "config/error.h"
#include "config/spelling.h"

namespace psched::limits {
namespace {

std::uint64_t parse_weight(std::string_view text) {
  const double weight = parse_real(text);
  if (weight < 0.01 || weight > 1000) {
    throw Error("{} is out of range; give a number from 0.01 to 1000", weight);
  }
  return std::llround(weight * kUnitWeight);
}

std::uint64_t parse_total(Measure measure, std::string_view text) {
  constexpr std::int64_t kMost = 1'000'000'000;
  // Every application is posted for a moment.
  if (measure != Measure::memory) return parse_integer(text, measure == Measure::posted, kMost);
  const Bytes size = parse_size(text, 1);
  if (size < kMiB) throw Error("'{}' is under a megabyte; give a unit, as in 64gb", excerpt(text));
  return size;
}

}  // namespace

std::uint64_t parse_amount(Rule rule, std::string_view text) {
  if (rule == Rule::weight) return parse_weight(text);
  if (is_total(rule)) return parse_total(measure_of(rule), text);
  const std::uint64_t seconds = parse_amount(Resource::pmppt, text);
  if (seconds == 0) throw Error("it must be a second at least; for no limit write unlimited");
  return seconds;
}

std::string format_amount(Rule rule, std::uint64_t amount) {
  if (rule == Rule::weight) return fmt::format("{:g}", static_cast<double>(amount) / kUnitWeight);
  if (is_time(rule)) return format_amount(Resource::pmppt, amount);
  return measure_of(rule) == Measure::memory ? format_size(amount) : std::to_string(amount);
}

std::string describe(Rule rule, const Limit& limit) {
  return fmt::format("{}={} from {}", name_of(rule), format_amount(rule, limit.value),
                     limit.source);
}

}  // namespace psched::limits
