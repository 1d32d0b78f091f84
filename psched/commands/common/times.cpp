#include "psched/commands/common/times.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <cstring>
#include <ctime>
#include <optional>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"

namespace psched::commands {
namespace {

namespace chrono = std::chrono;

enum class Zone : unsigned char { local, utc };

std::tm calendar_of(WallTime when, Zone zone) {
  const std::time_t seconds = chrono::floor<chrono::seconds>(when).time_since_epoch().count();
  std::tm calendar{};
  (zone == Zone::utc ? gmtime_r : localtime_r)(&seconds, &calendar);
  return calendar;
}

WallTime moment_of(std::tm calendar, Zone zone) {
  calendar.tm_isdst = -1;
  return WallTime(chrono::seconds(zone == Zone::utc ? timegm(&calendar) : std::mktime(&calendar)));
}

std::string spelt(const std::tm& calendar, const char* pattern) {
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &calendar)};
}

// Midnight, so many days from now.
std::tm day_from(WallTime now, int days) {
  const std::tm today = calendar_of(now, Zone::local);
  return {.tm_mday = today.tm_mday + days, .tm_mon = today.tm_mon, .tm_year = today.tm_year};
}

// Of the period that is so many after the one that `when` is in.
std::tm first_day_of(WallTime when, Period period, int later) {
  if (period == Period::day) return day_from(when, later);
  const std::tm today = calendar_of(when, Zone::local);
  if (period == Period::week) return day_from(when, 7 * later - (today.tm_wday + 6) % 7);
  return {.tm_mday = 1, .tm_mon = today.tm_mon + later, .tm_year = today.tm_year};
}

// Moves `rest` past `pattern` if it is there, and only then changes `calendar`.
bool take(const char*& rest, const char* pattern, std::tm& calendar) {
  std::tm changed = calendar;
  const char* after = strptime(rest, pattern, &changed);
  if (after == nullptr) return false;
  rest = after;
  calendar = changed;
  return true;
}

// What follows the date: an optional time of day, fraction and offset.
std::optional<WallTime> on_day(std::tm day, const char* rest) {
  if (take(rest, "%H:%M", day)) take(rest, ":%S", day);
  Duration fraction{};
  if (*rest == '.') {
    const std::size_t size = 1 + std::strspn(rest + 1, "0123456789");
    fraction = chrono::round<Duration>(chrono::duration<double>(parse_real({rest, size})));
    rest += size;
  }
  const bool zoned = take(rest, " %z", day) || take(rest, " UTC", day);
  if (*rest != '\0') return std::nullopt;
  if (!zoned) return moment_of(day, Zone::local) + fraction;
  return moment_of(day, Zone::utc) - chrono::seconds(day.tm_gmtoff) + fraction;
}

bool is_real_date(const std::tm& day) {
  const chrono::year year(day.tm_year + 1900);
  return year >= chrono::year(1000) && (year / (day.tm_mon + 1) / day.tm_mday).ok();
}

std::optional<WallTime> by_calendar(std::string text, WallTime now, Tense tense) {
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::toupper(c); });
  const char* rest = text.c_str();
  std::tm day{};
  if (take(rest, "%Y-%m-%d", day)) {
    return is_real_date(day) ? on_day(day, *rest == 'T' ? rest + 1 : rest) : std::nullopt;
  }
  for (const auto& [word, days] : {std::pair{"YESTERDAY", -1}, {"TODAY", 0}, {"TOMORROW", 1}}) {
    if (take(rest, word, day)) return on_day(day_from(now, days), rest);
  }
  const std::optional<WallTime> today = on_day(day_from(now, 0), rest);
  if (!today || (*today <= now) == (tense == Tense::past)) return today;
  return on_day(day_from(now, tense == Tense::past ? -1 : 1), rest);
}

std::optional<WallTime> by_distance(std::string_view text, WallTime now, Tense tense) {
  if (text.ends_with("ago")) return now - parse_duration(text.substr(0, text.size() - 3));
  if (text.starts_with('-')) return now - parse_duration(text.substr(1));
  if (text.starts_with('+')) return now + parse_duration(text.substr(1));
  // A bare number might be a year, an hour or seconds.
  if (text.find_first_of("smhdw") == std::string_view::npos) return std::nullopt;
  return tense == Tense::past ? now - parse_duration(text) : now + parse_duration(text);
}

std::optional<WallTime> by_any_form(const std::string& text, WallTime now, Tense tense) {
  constexpr std::int64_t kYear9999 = 253'402'300'799;
  if (text.empty()) return std::nullopt;
  if (text == "now") return now;
  try {
    if (text.starts_with('@')) {
      return WallTime(chrono::seconds(parse_integer(text.substr(1), 0, kYear9999)));
    }
    const bool is_signed = text.starts_with('+') || text.starts_with('-');
    const auto when = is_signed ? std::nullopt : by_calendar(text, now, tense);
    return when ? when : by_distance(text, now, tense);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

std::string iso_time(WallTime when) {
  const auto fraction = when - chrono::floor<chrono::seconds>(when);
  return fmt::format("{}.{:03}Z", spelt(calendar_of(when, Zone::utc), "%FT%T"),
                     chrono::floor<chrono::milliseconds>(fraction).count());
}

std::string local_time(WallTime when, const char* pattern) {
  return spelt(calendar_of(when, Zone::local), pattern);
}

std::string alps_age(Duration age) {
  const auto minutes = chrono::floor<chrono::minutes>(std::max(age, Duration{})).count();
  return fmt::format("{}h{:02}m", minutes / 60, minutes % 60);
}

std::string short_duration(Duration span) {
  const auto tenths = std::max(span, Duration{}) / chrono::milliseconds(100);
  const auto seconds = tenths / 10;
  const auto hours = seconds / 3600;
  if (seconds < 60) return fmt::format("{}.{}s", seconds, tenths % 10);
  if (hours == 0) return fmt::format("{}m{:02}s", seconds / 60, seconds % 60);
  return hours < 24 ? alps_age(span) : fmt::format("{}d{:02}h", hours / 24, hours % 24);
}

std::string short_seconds(double seconds) {
  return short_duration(Duration(std::llround(seconds * 1e6)));
}

WallTime period_start(WallTime when, Period period) {
  return moment_of(first_day_of(when, period, 0), Zone::local);
}

WallTime next_period(WallTime when, Period period) {
  // Where the clocks skip midnight, or a whole day, mktime() may answer with the day before.
  WallTime next = moment_of(first_day_of(when, period, 1), Zone::local);
  while (next <= when || period_name(next, period) == period_name(when, period)) {
    next += chrono::hours(1);
  }
  return next;
}

std::string period_name(WallTime when, Period period) {
  // Through UTC only to carry days over into months.
  const WallTime first = moment_of(first_day_of(when, period, 0), Zone::utc);
  return spelt(calendar_of(first, Zone::utc), period == Period::month ? "%Y-%m" : "%F");
}

WallTime parse_time(std::string_view text, WallTime now, Tense tense) {
  if (const auto when = by_any_form(lowered(trim(text)), now, tense)) return *when;
  throw Error("'{}' is not a time; write it as 2007-05-02, 2007-05-02T14:30, 14:30, now or 90m",
              excerpt(text));
}

}  // namespace psched::commands
