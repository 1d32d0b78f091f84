// Dates and times of day, as people write them.
#pragma once

#include <ctime>
#include <string_view>

#include "config/units.h"

namespace psched {

enum class Zone : unsigned char { local, utc };

std::tm calendar_of(WallTime when, Zone zone);
WallTime moment_of(std::tm calendar, Zone zone);
// Midnight, so many days from now.
std::tm day_from(WallTime now, int days);

// Which side of now a bare duration or a bare time of day is on.
enum class Tense : unsigned char { past, future };

// "now", "today", "yesterday", "tomorrow"; ISO 8601, local unless it names an offset; "14:30";
// "90m", "+90m", "-90m", "90m ago"; or "@SECONDS" since 1970.
WallTime parse_time(std::string_view text, WallTime now, Tense tense);

}  // namespace psched
