// The usage report as a table, as CSV and as JSON.
#pragma once

#include <string>
#include <vector>

#include "psched/commands/common/table.h"
#include "psched/commands/psview/usage.h"

namespace psched::commands {

// The table's cells, which the page shows too. They are safe to print.
struct UsageCells {
  std::vector<Column> columns;
  std::vector<Lines> rows;  // The last is the total.
};
UsageCells usage_cells(const UsageData& data, const Breakdown& by);

// With two significant digits of `least_seconds`, so that a few CPU seconds are not zero.
std::string cpu_hours(double seconds, double least_seconds);
std::string wait_cell(std::optional<double> seconds);
// "ann's use from 2007-05-01 00:00 to 2007-05-02 10:46"
std::string usage_caption(const UsageData& data);

std::string usage_table(const UsageData& data, const Breakdown& by);
std::string usage_csv(const UsageData& data, const Breakdown& by);
std::string usage_json(const UsageData& data, const Breakdown& by);

}  // namespace psched::commands
