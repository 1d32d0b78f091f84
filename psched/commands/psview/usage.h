// The usage report, apart from its forms: its periods, and the daemon's rows folded as was asked.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "psched/commands/common/times.h"
#include "psched/protocol/records.h"

namespace psched::commands {

// What a report has a line for.
struct Breakdown {
  bool user = false;
  bool group = false;
  std::optional<Period> period;

  // Those that are chosen, in the order of their columns: "week", "user", "group".
  std::vector<std::string> names() const;
};
// "user,week". Throws Error.
Breakdown parse_breakdown(std::string_view text);

// The time that a report covers.
struct UsageSpan {
  std::optional<WallTime> since;
  std::optional<WallTime> until;
  std::optional<WallTime> earliest;  // Of anything on record.
  WallTime now;

  // The part of it that can have records.
  WallTime first() const;
  WallTime last() const;
  // One that cuts it into a chart's worth of columns.
  Period fitting_period() const;
};

struct Periods {
  std::vector<WallTime> edges;
  std::vector<std::string> names;  // One fewer.
};
// Without a period there is a single one, with no name. Throws Error if there would be too many.
Periods cut_into_periods(const UsageSpan& span, std::optional<Period> period);

struct UsageData {
  UsageSpan span;
  Periods periods;
  std::string user;  // If it is only one user's.
  std::vector<protocol::UsageRow> rows;
  double everyones_seconds = 0;  // What the shares are of.

  double share_of(const protocol::UsageRow& row) const;
};

// Under psched and outside it.
double all_seconds(const protocol::UsageRow& row);
// Both are none if no application started.
std::optional<double> mean_wait_seconds(const protocol::UsageRow& row);
std::optional<double> mean_slowdown(const protocol::UsageRow& row);

// Old records have no group. `group_of` is asked once for each user, and is empty if it cannot say.
void fill_in_groups(std::vector<protocol::UsageRow>& rows,
                    const std::function<std::string(const std::string&)>& group_of);
// Summed over what `by` leaves out. By period, and then the heaviest first.
std::vector<protocol::UsageRow> folded(const std::vector<protocol::UsageRow>& rows,
                                       const Breakdown& by);
protocol::UsageRow total_of(const std::vector<protocol::UsageRow>& rows);

}  // namespace psched::commands
