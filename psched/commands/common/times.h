// Dates and times of day, as the commands print them.
#pragma once

#include <string>

#include "config/calendar.h"
#include "config/fields.h"
#include "config/units.h"

namespace psched::commands {

// "2007-05-02T08:46:21.000Z"
std::string iso_time(WallTime when);
// In the local time zone, by strftime's `pattern`.
std::string local_time(WallTime when, const char* pattern = "%F %T");
// ALPS's "0h04m".
std::string alps_age(Duration age);
// The two largest units, as in "3m20s"; under a minute, "4.2s".
std::string short_duration(Duration span);
std::string short_seconds(double seconds);

// Of the local calendar. A week begins on Monday.
PSCHED_ENUM(Period, day, week, month);

// The start of the period that `when` is in, and of the one after it.
WallTime period_start(WallTime when, Period period);
WallTime next_period(WallTime when, Period period);
// Its first day, as "2007-04-30"; for a month, "2007-05".
std::string period_name(WallTime when, Period period);

}  // namespace psched::commands
