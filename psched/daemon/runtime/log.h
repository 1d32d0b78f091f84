// The daemon's log, on stderr. Under systemd each line carries its priority for the journal.
#pragma once

#include <fmt/format.h>

#include "config/settings.h"

namespace psched::log {

void set_level(LogLevel level);
bool wanted(LogLevel level);
// Control characters are escaped.
void write(LogLevel level, std::string_view text);
// So that a test can tell that nothing has gone wrong inside.
unsigned errors_logged();

template <LogLevel Level>
struct AtLevel {
  template <class... Args>
  void operator()(fmt::format_string<Args...> text, Args&&... args) const {
    if (wanted(Level)) write(Level, fmt::format(text, std::forward<Args>(args)...));
  }
};

inline constexpr AtLevel<LogLevel::debug> debug;
inline constexpr AtLevel<LogLevel::info> info;
inline constexpr AtLevel<LogLevel::warning> warning;
inline constexpr AtLevel<LogLevel::error> error;

}  // namespace psched::log
