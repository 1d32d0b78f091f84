#include "config/calendar.h"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <optional>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"

namespace psched {
namespace {

namespace chrono = std::chrono;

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

std::tm day_from(WallTime now, int days) {
  const std::tm today = calendar_of(now, Zone::local);
  return {.tm_mday = today.tm_mday + days, .tm_mon = today.tm_mon, .tm_year = today.tm_year};
}

WallTime parse_time(std::string_view text, WallTime now, Tense tense) {
  if (const auto when = by_any_form(lowered(trim(text)), now, tense)) return *when;
  throw Error("'{}' is not a time; write it as 2007-05-02, 2007-05-02T14:30, 14:30, now or 90m",
              excerpt(text));
}

}  // namespace psched
