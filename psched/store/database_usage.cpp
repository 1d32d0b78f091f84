// Database::usage(): which records a report reads.
#include <algorithm>

#include "psched/store/columns.h"
#include "psched/store/database.h"
#include "psched/store/usage_sums.h"

namespace psched::store {
namespace {

// `posted` has no index, but apids are given in its order unless the clock was set back.
std::optional<WallTime> earliest_on_record(const Sqlite& sqlite,
                                           const std::vector<protocol::Account>& live) {
  Statement select = sqlite.prepare(
      "SELECT min(time) FROM (SELECT (SELECT posted FROM history ORDER BY apid LIMIT 1) AS time"
      " UNION ALL SELECT (SELECT min(posted, ended) FROM history ORDER BY ended LIMIT 1)"
      " UNION ALL SELECT min(start) FROM outside)");
  std::optional<WallTime> earliest = select.step() ? time_or_null_in(select, 0) : std::nullopt;
  for (const protocol::Account& account : live) {
    earliest = std::min(earliest.value_or(account.posted), account.posted);
  }
  return earliest;
}

// In the table's own order, from the first record that can count: following the index row by row
// would take twice as long over a year.
void add_history(const Sqlite& sqlite, const protocol::UsageFilter& filter, UsageSums& sums) {
  Statement row = sqlite.prepare(
      "SELECT user, user_group, posted, started, ended, in_slices, cpu_time, peak_memory,"
      " reserved_seconds, cpus FROM history NOT INDEXED WHERE apid >="
      " (SELECT min(apid + 0) FROM history INDEXED BY history_by_end WHERE ended >= ?1)"
      " AND ?2 IN ('', user, CAST(uid AS TEXT))");
  row.with(stored(filter.edges.front()), filter.user);
  while (row.step()) {
    const Duration in_slices(row.integer(5));
    const std::optional<double> reserved = row.real_or_null(8);
    sums.add(
        {.user = row.view(0),
         .group = row.view(1),
         .posted = time_in(row, 2),
         .started = time_or_null_in(row, 3),
         .ended = time_in(row, 4),
         .in_slices = in_slices,
         .cpu_time = Duration(row.integer(6)),
         .reserved_seconds = reserved ? *reserved : count_ids(row.view(9)) * to_seconds(in_slices),
         .peak_memory = static_cast<Bytes>(row.integer(7))});
  }
}

void add_outside(const Sqlite& sqlite, const protocol::UsageFilter& filter, UsageSums& sums) {
  Statement row = sqlite.prepare(
      "SELECT user, user_group, start, cpu_seconds FROM outside WHERE start > ?1 AND start < ?2"
      " AND ?3 IN ('', user, CAST(uid AS TEXT))");
  row.with(stored(filter.edges.front() - UsageSums::kOutsideBucket), stored(filter.edges.back()),
           filter.user);
  while (row.step()) {
    sums.add_outside(row.view(0), row.view(1), time_in(row, 2), row.real_or_null(3).value_or(0));
  }
}

void add_live(const Sqlite& sqlite, const std::string& user,
              const std::vector<protocol::Account>& live, UsageSums& sums) {
  Statement recorded = sqlite.prepare("SELECT 1 FROM history WHERE apid = ?");
  for (const protocol::Account& one : live) {
    const bool wanted = user.empty() || user == one.user || user == std::to_string(one.uid);
    if (!wanted || recorded.with(stored(one.apid)).step()) continue;
    sums.add({.user = one.user,
              .group = one.group,
              .posted = one.posted,
              .started = one.started,
              .ended = one.ended,
              .alive = true,
              .cpu_time = one.cpu_time,
              .reserved_seconds =
                  one.reserved_seconds.value_or(one.cpus.size() * to_seconds(one.in_slices)),
              .peak_memory = one.peak_memory});
  }
}

}  // namespace

protocol::UsageReport Database::usage(const protocol::UsageFilter& filter,
                                      const std::vector<protocol::Account>& live) const {
  protocol::UsageReport report{.earliest = earliest_on_record(sqlite_, live)};
  if (filter.edges.size() < 2) return report;
  UsageSums sums(filter);
  add_history(sqlite_, filter, sums);
  add_outside(sqlite_, filter, sums);
  add_live(sqlite_, filter.user, live, sums);
  report.rows = sums.rows();
  return report;
}

}  // namespace psched::store
