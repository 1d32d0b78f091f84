// Database::usage(): which records a report reads.
#include <algorithm>

#include "psched/database/columns.h"
#include "psched/database/database.h"
#include "psched/database/usage_sums.h"

namespace psched::db {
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

// In the table's own order, from the first record that can count: the index would be read row by
// row. Finding that record takes a pass over the index, which a report of everything is spared.
constexpr const char* kHistoryScan = R"(
  SELECT count(take(user, user_group, posted, started, ended, in_slices, cpu_time, peak_memory,
                    reserved_seconds, cpus, gpu_seconds))
  FROM history NOT INDEXED
  WHERE apid >= CASE WHEN ?1 <= (SELECT min(ended) FROM history) THEN 0
                ELSE (SELECT min(apid + 0) FROM history INDEXED BY history_by_end WHERE ended >= ?1)
                END
    AND ?2 IN ('', user, CAST(uid AS TEXT)))";

AppUse use_in(const Values& row) {
  const auto time = [&](int index) { return WallTime(Duration(row.integer(index))); };
  const Duration in_slices(row.integer(5));
  return {.user = row.text(0),
          .group = row.text(1),
          .posted = time(2),
          .started = row.is_null(3) ? std::nullopt : std::optional(time(3)),
          .ended = time(4),
          .in_slices = in_slices,
          .cpu_time = Duration(row.integer(6)),
          .reserved_seconds =
              row.is_null(8) ? count_ids(row.text(9)) * to_seconds(in_slices) : row.real(8),
          .peak_memory = static_cast<Bytes>(row.integer(7)),
          .gpu_seconds = row.real(10)};
}

void add_history(const Sqlite& sqlite, const protocol::UsageFilter& filter, UsageSums& sums) {
  sqlite.scan(
      kHistoryScan, [&](Statement& scan) { scan.with(stored(filter.edges.front()), filter.user); },
      [&](const Values& row) { sums.add(use_in(row)); });
}

void add_outside(const Sqlite& sqlite, const protocol::UsageFilter& filter, UsageSums& sums) {
  const WallTime after = filter.edges.front() - UsageSums::kOutsideBucket;
  sqlite.scan(
      "SELECT count(take(user, user_group, start, cpu_seconds)) FROM outside"
      " WHERE start > ?1 AND start < ?2 AND ?3 IN ('', user, CAST(uid AS TEXT))",
      [&](Statement& scan) { scan.with(stored(after), stored(filter.edges.back()), filter.user); },
      [&](const Values& row) {
        sums.add_outside(row.text(0), row.text(1), WallTime(Duration(row.integer(2))), row.real(3));
      });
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
              .peak_memory = one.peak_memory,
              .gpu_seconds = one.gpu_seconds});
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

}  // namespace psched::db
