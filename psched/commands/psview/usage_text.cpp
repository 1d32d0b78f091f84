#include "psched/commands/psview/usage_text.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "config/spelling.h"
#include "config/text.h"
#include "psched/commands/common/escaping.h"
#include "psched/commands/common/json.h"

namespace psched::commands {
namespace {

constexpr double kSecondsPerHour = 3600;

// In the order of Breakdown::names().
Lines keys_of(const UsageData& data, const Breakdown& by, const protocol::UsageRow& row) {
  Lines keys;
  if (by.period) keys.push_back(data.periods.names.at(row.period));
  if (by.user) keys.push_back(row.user);
  if (by.group) keys.push_back(row.group);
  return keys;
}

// Scripts find a period under one name, whatever its length.
Lines field_names(const Breakdown& by) {
  Lines names = by.names();
  if (by.period) names.front() = "period";
  return names;
}

std::optional<double> longest_wait_seconds(const protocol::UsageRow& row) {
  return row.started == 0 ? std::nullopt : std::optional(row.longest_wait_seconds);
}

double least_cpu_seconds(const std::vector<protocol::UsageRow>& rows) {
  double least = HUGE_VAL;
  for (const protocol::UsageRow& row : rows) {
    for (const double seconds : {row.used_seconds, row.reserved_seconds, row.outside_seconds}) {
      if (seconds > 0) least = std::min(least, seconds);
    }
  }
  return least;
}

Lines with_figures(Lines cells, const UsageData& data, const protocol::UsageRow& row,
                   double least_seconds, bool has_gpus) {
  const std::optional<double> slowdown = mean_slowdown(row);
  cells.insert(cells.end(),
               {std::to_string(row.ended), cpu_hours(row.used_seconds, least_seconds),
                cpu_hours(row.reserved_seconds, least_seconds),
                cpu_hours(row.outside_seconds, least_seconds),
                fmt::format("{:.1f}%", 100 * data.share_of(row)), wait_cell(mean_wait_seconds(row)),
                wait_cell(longest_wait_seconds(row)),
                slowdown ? fmt::format("{:.2f}", *slowdown) : "-", describe_size(row.peak_memory)});
  if (has_gpus) cells.push_back(cpu_hours(row.gpu_seconds, row.gpu_seconds));
  return cells;
}

std::string csv_real(std::optional<double> value) {
  return value ? fmt::format("{:.6f}", *value) : "";
}

Json with_figures_json(Json object, const UsageData& data, const protocol::UsageRow& row) {
  object["applications"] = row.ended;
  object["cpu_hours_used"] = row.used_seconds / kSecondsPerHour;
  object["cpu_hours_reserved"] = row.reserved_seconds / kSecondsPerHour;
  object["cpu_hours_outside"] = row.outside_seconds / kSecondsPerHour;
  object["share"] = data.share_of(row);
  object["mean_wait_s"] = or_null(mean_wait_seconds(row));
  object["longest_wait_s"] = or_null(longest_wait_seconds(row));
  object["mean_slowdown"] = or_null(mean_slowdown(row));
  object["peak_memory_bytes"] = row.peak_memory;
  object["gpu_hours"] = row.gpu_seconds / kSecondsPerHour;
  return object;
}

}  // namespace

std::string cpu_hours(double seconds, double least_seconds) {
  int decimals = 1;
  for (; decimals < 4 && least_seconds < kSecondsPerHour; ++decimals) least_seconds *= 10;
  return fmt::format("{:.{}f}", seconds / kSecondsPerHour, decimals);
}

std::string wait_cell(std::optional<double> seconds) {
  return seconds ? short_seconds(*seconds) : "-";
}

std::string usage_caption(const UsageData& data) {
  return fmt::format("{} from {} to {}",
                     data.user.empty() ? "Use" : printable(data.user) + "'s use",
                     local_time(data.span.first(), "%F %R"), local_time(data.span.last(), "%F %R"));
}

UsageCells usage_cells(const UsageData& data, const Breakdown& by) {
  UsageCells cells;
  for (std::string name : by.names()) {
    name.front() = static_cast<char>(std::toupper(name.front()));
    cells.columns.push_back({std::move(name)});
  }
  Lines total_keys(cells.columns.size());
  total_keys.at(0) = "Total";
  for (const char* heading : {"Apps", "Used", "Reserved", "Outside", "Share", "Mean wait",
                              "Longest", "Slowdown", "Peak memory"}) {
    cells.columns.push_back({heading, Align::right});
  }
  const std::vector<protocol::UsageRow> rows = folded(data.rows, by);
  const double least = least_cpu_seconds(rows);
  const bool has_gpus = total_of(rows).gpu_seconds > 0;
  if (has_gpus) cells.columns.push_back({"GPU hours", Align::right});
  for (const protocol::UsageRow& row : rows) {
    Lines keys = keys_of(data, by, row);
    for (std::string& key : keys) key = printable(key);
    cells.rows.push_back(with_figures(std::move(keys), data, row, least, has_gpus));
  }
  cells.rows.push_back(with_figures(std::move(total_keys), data, total_of(rows), least, has_gpus));
  return cells;
}

std::string usage_table(const UsageData& data, const Breakdown& by) {
  if (data.rows.empty()) return "No use is on record\n";
  UsageCells cells = usage_cells(data, by);
  Table table(std::move(cells.columns), 2);
  for (Lines& row : cells.rows) table.add(std::move(row));
  return usage_caption(data) + "; Used, Reserved and Outside are CPU hours\n" + table.text();
}

std::string usage_csv(const UsageData& data, const Breakdown& by) {
  std::string text = joined(field_names(by), ",") +
                     ",applications,cpu_hours_used,cpu_hours_reserved,cpu_hours_outside,share,"
                     "mean_wait_s,longest_wait_s,mean_slowdown,peak_memory_bytes,gpu_hours\n";
  for (const protocol::UsageRow& row : folded(data.rows, by)) {
    for (const std::string& key : keys_of(data, by, row)) text += csv_text(key) + ',';
    text += joined({std::to_string(row.ended), csv_real(row.used_seconds / kSecondsPerHour),
                    csv_real(row.reserved_seconds / kSecondsPerHour),
                    csv_real(row.outside_seconds / kSecondsPerHour), csv_real(data.share_of(row)),
                    csv_real(mean_wait_seconds(row)), csv_real(longest_wait_seconds(row)),
                    csv_real(mean_slowdown(row)), std::to_string(row.peak_memory),
                    csv_real(row.gpu_seconds / kSecondsPerHour)},
                   ",") +
            '\n';
  }
  return text;
}

std::string usage_json(const UsageData& data, const Breakdown& by) {
  const Lines names = field_names(by);
  const auto line = [&](const protocol::UsageRow& row) {
    const Lines keys = keys_of(data, by, row);
    Json object = Json::object();
    for (std::size_t at = 0; at < keys.size(); ++at) object[names[at]] = keys[at];
    return with_figures_json(std::move(object), data, row);
  };
  return dumped({{"schema", kJsonSchema},
                 {"by", by.names()},
                 {"since", iso_time(data.span.first())},
                 {"until", iso_time(data.span.last())},
                 {"usage", array_of(folded(data.rows, by), line)},
                 {"total", with_figures_json(Json::object(), data, total_of(data.rows))}}) +
         '\n';
}

}  // namespace psched::commands
