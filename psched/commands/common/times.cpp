#include "psched/commands/common/times.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>

#include <fmt/format.h>

namespace psched::commands {
namespace {

namespace chrono = std::chrono;

std::string spelt(const std::tm& calendar, const char* pattern) {
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &calendar)};
}

// Of the period that is so many after the one that `when` is in.
std::tm first_day_of(WallTime when, Period period, int later) {
  if (period == Period::day) return day_from(when, later);
  const std::tm today = calendar_of(when, Zone::local);
  if (period == Period::week) return day_from(when, 7 * later - (today.tm_wday + 6) % 7);
  return {.tm_mday = 1, .tm_mon = today.tm_mon + later, .tm_year = today.tm_year};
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

}  // namespace psched::commands
