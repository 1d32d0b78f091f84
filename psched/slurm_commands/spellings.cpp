#include "psched/slurm_commands/spellings.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "config/error.h"
#include "config/signal_names.h"
#include "config/spelling.h"
#include "config/text.h"

namespace psched::slurm_commands {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::int64_t kMinute = 60;
constexpr std::int64_t kHour = 60 * kMinute;
constexpr std::int64_t kDay = 24 * kHour;

std::int64_t whole_number(std::string_view text) { return parse_integer(text, 0, 10'000'000); }

std::int64_t seconds_in(Duration span) {
  return std::max<std::int64_t>(std::chrono::floor<std::chrono::seconds>(span).count(), 0);
}

std::tm local_fields(WallTime when) {
  const std::time_t seconds = seconds_in(when.time_since_epoch());
  std::tm fields{};
  localtime_r(&seconds, &fields);
  return fields;
}

WallTime moment_of(std::tm fields) {
  fields.tm_isdst = -1;
  return WallTime(std::chrono::seconds(std::mktime(&fields)));
}

// "+90", "-2days"
Duration parse_offset(std::string_view text) {
  const std::size_t end = std::min(text.find_first_not_of(kDigits, 1), text.size());
  const std::int64_t count = whole_number(text.substr(1, end - 1)) * (text[0] == '-' ? -1 : 1);
  for (const auto& [unit, seconds] : {std::pair<std::string_view, std::int64_t>{"seconds", 1},
                                      {"minutes", kMinute},
                                      {"hours", kHour},
                                      {"days", kDay},
                                      {"weeks", 7 * kDay}}) {
    if (unit.starts_with(trim(text.substr(end)))) return std::chrono::seconds(count * seconds);
  }
  throw Error("'{}' is not seconds, minutes, hours, days or weeks", excerpt(text.substr(end)));
}

// `day` with what `text` says, if one of the formats takes all of it.
std::optional<std::tm> read_fields(const std::string& text, const std::tm& day,
                                   std::initializer_list<const char*> formats) {
  for (const char* format : formats) {
    std::tm fields = day;
    const char* rest = strptime(text.c_str(), format, &fields);
    if (rest != nullptr && *rest == '\0') return fields;
  }
  return std::nullopt;
}

std::string clock_time_for(const std::string& word) {
  for (const auto& [name, time] : {std::pair{"midnight", "0:00"},
                                   {"elevenses", "11:00"},
                                   {"noon", "12:00"},
                                   {"fika", "15:00"},
                                   {"teatime", "16:00"}}) {
    if (word == name) return time;
  }
  return word;
}

void add_hosts(const std::string& name, std::vector<std::string>& hosts) {
  constexpr std::size_t kMostHosts = 65'536;
  constexpr int kMostBrackets = 8;
  const std::size_t open = name.find('[');
  const std::size_t close = name.find(']');
  if (hosts.size() == kMostHosts) throw Error("a list may have {} hosts", kMostHosts);
  if (open == close) return hosts.push_back(name);
  if (close == std::string::npos || close < open || std::ranges::count(name, '[') > kMostBrackets)
    throw Error("'{}' is not a list of hosts such as n[1-4,7]", excerpt(name));
  const std::string ranges = name.substr(open + 1, close - open - 1);
  for (const std::string_view range : split(ranges, ',')) {
    const std::string_view first = range.substr(0, range.find('-'));
    const std::int64_t last = whole_number(range.substr(range.find('-') + 1));
    for (std::int64_t at = whole_number(first); at <= last; ++at) {
      add_hosts(
          fmt::format("{}{:0{}}{}", name.substr(0, open), at, first.size(), name.substr(close + 1)),
          hosts);
    }
  }
}

}  // namespace

Duration parse_time_limit(std::string_view text) try {
  if (text == "-1" || same_letters(text, "infinite") || same_letters(text, "unlimited")) return {};
  const std::size_t dash = text.find('-');
  const bool has_days = dash != std::string_view::npos;
  const std::vector<std::string_view> parts = split(text.substr(dash + 1), ':');
  if (parts.empty() || parts.size() > 3) throw Error("wrong shape");
  std::int64_t seconds = has_days ? whole_number(text.substr(0, dash)) * kDay : 0;
  std::int64_t unit = has_days || parts.size() == 3 ? kHour : kMinute;
  for (const std::string_view part : parts)
    seconds += whole_number(part) * std::exchange(unit, unit / 60);
  return std::chrono::ceil<std::chrono::minutes>(std::chrono::seconds(seconds));
} catch (const Error&) {
  throw Error("'{}' is not a time; write minutes, or as in 1:30:00 or 2-12", excerpt(text));
}

std::string brief_span(Duration span) {
  const std::int64_t all = seconds_in(span);
  if (all >= kDay) return full_span(span);
  if (all < kHour) return fmt::format("{}:{:02}", all / kMinute, all % kMinute);
  return fmt::format("{}:{:02}:{:02}", all / kHour, all % kHour / kMinute, all % kMinute);
}

std::string full_span(Duration span) {
  const std::int64_t all = seconds_in(span);
  return fmt::format("{}{:02}:{:02}:{:02}", all >= kDay ? fmt::format("{}-", all / kDay) : "",
                     all % kDay / kHour, all % kHour / kMinute, all % kMinute);
}

std::string fine_span(Duration span) {
  const std::int64_t all = seconds_in(span);
  const auto thousandths = span / std::chrono::milliseconds(1) % 1000;
  if (all >= kHour || thousandths <= 0) return full_span(span);
  return fmt::format("{:02}:{:02}.{:03}", all / kMinute, all % kMinute, thousandths);
}

WallTime parse_moment(std::string_view text, WallTime now, bool is_future) {
  const std::string word = clock_time_for(lowered(trim(text)));
  if (word == "now") return now;
  if (word.starts_with("now+") || word.starts_with("now-"))
    return now + parse_offset(word.substr(3));
  std::tm day = local_fields(now);
  day.tm_hour = day.tm_min = day.tm_sec = 0;
  if (word == "tomorrow") ++day.tm_mday;
  if (word == "today" || word == "tomorrow") return moment_of(day);
  if (auto time = read_fields(word, day, {"%T", "%R", "%I:%M:%S %p", "%I:%M %p", "%I %p"})) {
    if (is_future && moment_of(*time) < now) ++time->tm_mday;
    return moment_of(*time);
  }
  if (const auto date =
          read_fields(word, day,
                      {"%Ft%T", "%Ft%R", "%F %T", "%F %R", "%F", "%D-%T", "%D-%R", "%D", "%m/%d-%T",
                       "%m/%d-%R", "%m/%d", "%m.%d.%y", "%m%d%y", "%m%d"})) {
    return moment_of(*date);
  }
  throw Error("'{}' is not a moment such as now+1hour, 16:00 or 2030-01-20T12:34", excerpt(text));
}

std::string format_moment(WallTime when) {
  const char* wanted = std::getenv("SLURM_TIME_FORMAT");
  const bool is_custom = wanted != nullptr && std::strchr(wanted, '%') != nullptr;
  const std::tm fields = local_fields(when);
  std::array<char, 256> text{};
  return {text.data(),
          std::strftime(text.data(), text.size(), is_custom ? wanted : "%FT%T", &fields)};
}

Bytes parse_memory(std::string_view text) {
  return (parse_size(text, kMiB) + kMiB - 1) / kMiB * kMiB;
}

std::string format_memory(Bytes size, char unit) {
  constexpr std::string_view kUnits = "KMGTP";
  if (size < kKiB) return "0";
  const Bytes kilobytes = size / kKiB;
  std::size_t steps = kUnits.find(unit);
  if (steps == std::string_view::npos) {
    // Slurm takes a half for exact.
    steps = 0;
    for (Bytes left = kilobytes; left >= 1024 && left % 512 == 0 && steps + 1 < kUnits.size();
         left /= 1024)
      ++steps;
  }
  const Bytes one = Bytes{1} << (10 * steps);
  if (kilobytes % one == 0) return fmt::format("{}{}", kilobytes / one, kUnits[steps]);
  return fmt::format("{:.2f}{}", static_cast<double>(kilobytes) / static_cast<double>(one),
                     kUnits[steps]);
}

int parse_signal(std::string_view text) {
  if (const int signal = signal_named(text).value_or(0); signal != 0) return signal;
  throw Error("'{}' is not a signal such as USR1 or 10", excerpt(text));
}

EarlySignal parse_early_signal(std::string_view text) {
  const std::size_t colon = text.find(':');
  const std::string flags = colon == std::string_view::npos ? "" : lowered(text.substr(0, colon));
  if (flags.find_first_not_of("br") != std::string::npos)
    throw Error("'{}' is not as in USR1@90 or B:USR1@90", excerpt(text));
  text.remove_prefix(colon + 1);
  const std::size_t at = text.find('@');
  const auto lead = at == std::string_view::npos ? kMinute : whole_number(text.substr(at + 1));
  return {parse_signal(text.substr(0, at)), std::chrono::seconds(lead),
          flags.find('b') != std::string::npos};
}

std::vector<std::string> expand_hosts(std::string_view text) {
  std::vector<std::string> hosts;
  std::string name;
  bool in_brackets = false;
  for (const char letter : text) {
    if (letter == '[' || letter == ']') in_brackets = letter == '[';
    if (in_brackets || (letter != ',' && letter != ' ' && letter != '\n')) {
      name += letter;
    } else if (!name.empty()) {
      add_hosts(std::exchange(name, ""), hosts);
    }
  }
  if (!name.empty()) add_hosts(name, hosts);
  return hosts;
}

std::string fill_pattern(std::string_view pattern, const PatternFiller& fill,
                         std::string_view percent) {
  // A backslash anywhere turns the whole name into plain text.
  const bool is_plain = pattern.find('\\') != std::string_view::npos;
  std::string text;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != '%') {
      if (pattern[at] != '\\') text += pattern[at];
      continue;
    }
    const std::size_t letter = pattern.find_first_not_of(kDigits, at + 1);
    std::optional<std::string> value;
    if (!is_plain && letter != std::string_view::npos) {
      value = pattern[letter] == '%'
                  ? std::string(percent)
                  : fill(pattern[letter], pattern.substr(at + 1, letter - at - 1));
    }
    text += value.value_or(std::string(percent));
    if (value) at = letter;
  }
  return text;
}

std::string zero_padded(std::string_view digits, std::string_view width) {
  constexpr std::int64_t kWidest = 10;
  if (width.empty()) return std::string(digits);
  return fmt::format("{:0>{}}", digits, std::min(whole_number(width), kWidest));
}

}  // namespace psched::slurm_commands
