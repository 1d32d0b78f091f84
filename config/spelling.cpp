#include "config/spelling.h"

#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "config/error.h"
#include "config/text.h"

namespace psched {
namespace {

// Sums of many of these still fit in 64 bits.
constexpr double kLargestSize = 0x1p60;
constexpr double kLongestSeconds = 100 * 365.25 * 86400;

constexpr std::string_view kSizePrefixes = "kmgtp";

struct TimeUnit {
  std::string_view name;
  std::int64_t milliseconds;
};
constexpr std::array<TimeUnit, 5> kTimeUnits{
    {{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"s", 1'000}, {"ms", 1}}};

template <class Number>
std::optional<Number> whole_text_as(std::string_view text, auto... format) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, format...);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

std::string_view take_while(std::string_view& text, std::string_view allowed) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(allowed));
  text = trim(text.substr(taken.size()));
  return taken;
}

std::optional<double> take_amount(std::string_view& text) {
  return whole_text_as<double>(take_while(text, "0123456789."), std::chars_format::fixed);
}

std::optional<double> size_unit(std::string_view name) {
  const std::size_t prefix = kSizePrefixes.find(name[0]);
  double unit = 1;
  if (prefix != std::string_view::npos) {
    unit = std::ldexp(1, 10 * static_cast<int>(prefix + 1));
    name.remove_prefix(name.substr(1) == "ib" ? 2 : 1);
  }
  if (name.empty() || name == "b") return unit;
  if (name == "w") return unit * 8;
  return std::nullopt;
}

std::optional<double> clock_seconds(std::string_view text) {
  const auto fields = split(text, ':');
  if (fields.empty() || fields.size() > 3) return std::nullopt;
  double seconds = 0;
  for (std::string_view field : fields) {
    const auto amount = take_amount(field);
    if (!amount || !field.empty()) return std::nullopt;
    seconds = seconds * 60 + *amount;
  }
  return seconds;
}

std::optional<double> unit_seconds(std::string_view text) {
  double seconds = 0;
  do {
    const auto amount = take_amount(text);
    std::string_view name = take_while(text, "cdehimnsw");
    if (name == "min" || name == "sec") name = name.substr(0, 1);
    // Weeks are read, but never written.
    const double times = name == "w" ? 7 : 1;
    if (name == "w") name = "d";
    const auto* unit = std::ranges::find(kTimeUnits, name, &TimeUnit::name);
    if (!amount || unit == kTimeUnits.end()) return std::nullopt;
    seconds += *amount * times * static_cast<double>(unit->milliseconds) / 1000;
  } while (!text.empty());
  return seconds;
}

unsigned parse_id(std::string_view text, std::string_view list) {
  const std::string id = lowered(trim(text));
  const auto value = id.starts_with("0x") ? whole_text_as<unsigned>(id.substr(2), 16)
                                          : whole_text_as<unsigned>(id, id[0] == '0' ? 8 : 10);
  if (!value || *value > kMaxId) {
    throw Error("'{}' is not a list of numbers up to {}; write it as in 1,4-7", excerpt(list),
                kMaxId);
  }
  return *value;
}

}  // namespace

std::int64_t parse_integer(std::string_view text) {
  std::string_view digits = trim(text);
  if (digits.starts_with('+') && !digits.starts_with("+-")) digits.remove_prefix(1);
  if (const auto value = whole_text_as<std::int64_t>(digits)) return *value;
  throw Error("'{}' is not a whole number", excerpt(text));
}

std::int64_t parse_integer(std::string_view text, std::int64_t least, std::int64_t most) {
  const std::int64_t value = parse_integer(text);
  if (value < least || value > most) {
    throw Error("{} is out of range; give a number from {} to {}", value, least, most);
  }
  return value;
}

double parse_real(std::string_view text) {
  const auto value = whole_text_as<double>(trim(text));
  if (value && std::isfinite(*value)) return *value;
  throw Error("'{}' is not a number; write it as in 1.5", excerpt(text));
}

bool parse_bool(std::string_view text) {
  const std::string word = lowered(trim(text));
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  throw Error("'{}' is neither true nor false", excerpt(text));
}

Bytes parse_size(std::string_view text, Bytes bare_unit) {
  const std::string lower = lowered(trim(text));
  std::string_view rest = lower;
  const auto amount = take_amount(rest);
  const auto unit = rest.empty() ? static_cast<double>(bare_unit) : size_unit(rest);
  if (!amount || !unit) {
    throw Error("'{}' is not a size; write it as in 512mb or 2gb", excerpt(text));
  }
  if (*amount * *unit > kLargestSize) throw Error("'{}' is too large a size", excerpt(text));
  return static_cast<Bytes>(std::ceil(*amount * *unit));
}

std::string format_size(Bytes size) {
  std::size_t steps = 0;
  for (; size != 0 && size % kKiB == 0 && steps < kSizePrefixes.size(); ++steps) size /= kKiB;
  return fmt::format("{}{}b", size, steps == 0 ? "" : kSizePrefixes.substr(steps - 1, 1));
}

std::string describe_size(Bytes size) {
  constexpr std::array kNames{"B", "KB", "MB", "GB", "TB", "PB", "EB"};
  auto amount = static_cast<double>(size);
  std::size_t steps = 0;
  for (; amount >= kKiB; ++steps) amount /= kKiB;
  const bool whole = amount >= 100 || amount == std::floor(amount);
  return fmt::format("{:.{}f} {}", amount, whole ? 0 : 1, kNames.at(steps));
}

Duration parse_duration(std::string_view text) {
  const std::string lower = lowered(trim(text));
  auto seconds = clock_seconds(lower);
  if (!seconds) seconds = unit_seconds(lower);
  if (!seconds) {
    throw Error("'{}' is not a time; write it as in 90, 1:30:00 or 1h30m", excerpt(text));
  }
  if (*seconds > kLongestSeconds) throw Error("'{}' is too long a time", excerpt(text));
  return Duration(std::llround(*seconds * 1e6));
}

std::string format_duration(Duration span) {
  std::int64_t left = std::chrono::round<std::chrono::milliseconds>(span).count();
  if (left <= 0) return "0s";
  std::string text;
  for (const TimeUnit& unit : kTimeUnits) {
    if (left >= unit.milliseconds) text += fmt::format("{}{}", left / unit.milliseconds, unit.name);
    left %= unit.milliseconds;
  }
  return text;
}

std::vector<std::pair<unsigned, unsigned>> parse_id_ranges(std::string_view text) {
  std::vector<std::pair<unsigned, unsigned>> ranges;
  unsigned named = 0;
  for (const std::string_view piece : split(trim(text), ',')) {
    const std::size_t dash = piece.find('-');
    const unsigned first = parse_id(piece.substr(0, dash), text);
    const unsigned last =
        dash == std::string_view::npos ? first : parse_id(piece.substr(dash + 1), text);
    if (last < first) {
      throw Error("the range {} runs backwards; write {}-{}", excerpt(trim(piece)), last, first);
    }
    named += last - first + 1;
    if (named > kMaxId + 1) throw Error("a list may name at most {} numbers", kMaxId + 1);
    ranges.emplace_back(first, last);
  }
  return ranges;
}

std::vector<unsigned> parse_id_list(std::string_view text) {
  std::vector<unsigned> ids;
  for (const auto& [first, last] : parse_id_ranges(text)) {
    for (unsigned id = first; id <= last; ++id) ids.push_back(id);
  }
  return ids;
}

std::string format_id_list(const std::vector<unsigned>& ids) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < ids.size(); first = ++last) {
    while (last + 1 < ids.size() && ids[last + 1] == ids[last] + 1) ++last;
    if (first > 0) text += ',';
    text += std::to_string(ids[first]);
    if (last > first) text += '-' + std::to_string(ids[last]);
  }
  return text;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 72;
  std::string shown = printable(text.substr(0, 2 * kLongest));
  if (shown.size() <= kLongest) return shown;
  std::size_t end = kLongest;
  while ((static_cast<unsigned char>(shown[end]) & 0xc0U) == 0x80) --end;  // Between characters.
  return shown.substr(0, end) + "...";
}

std::string counted(std::uint64_t count, std::string_view noun) {
  const std::string_view plural = noun.ends_with('s') || noun.ends_with("ch") ? "es" : "s";
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : plural);
}

}  // namespace psched
