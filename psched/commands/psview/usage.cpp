#include "psched/commands/psview/usage.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"

namespace psched::commands {
namespace {

void add_row(protocol::UsageRow& sum, const protocol::UsageRow& row) {
  sum.ended += row.ended;
  sum.started += row.started;
  sum.used_seconds += row.used_seconds;
  sum.reserved_seconds += row.reserved_seconds;
  sum.outside_seconds += row.outside_seconds;
  sum.gpu_seconds += row.gpu_seconds;
  sum.wait_seconds += row.wait_seconds;
  sum.longest_wait_seconds = std::max(sum.longest_wait_seconds, row.longest_wait_seconds);
  sum.slowdown += row.slowdown;
  sum.peak_memory = std::max(sum.peak_memory, row.peak_memory);
}

std::optional<double> per_started(double sum, const protocol::UsageRow& row) {
  if (row.started == 0) return std::nullopt;
  return sum / static_cast<double>(row.started);
}

void add_dimension(Breakdown& by, std::string_view word) {
  const std::optional<Period> period = enum_named<Period>(word);
  if (word == "user") {
    by.user = true;
  } else if (word == "group") {
    by.group = true;
  } else if (!period) {
    throw Error("'{}' is none of user, group, day, week and month", excerpt(word));
  } else if (by.period && by.period != period) {
    throw Error("choose one of day, week and month");
  } else {
    by.period = period;
  }
}

}  // namespace

std::vector<std::string> Breakdown::names() const {
  std::vector<std::string> names;
  if (period) names.emplace_back(name_of(*period));
  if (user) names.emplace_back("user");
  if (group) names.emplace_back("group");
  return names;
}

Breakdown parse_breakdown(std::string_view text) {
  if (text.empty()) throw Error("name user, group, day, week or month");
  Breakdown by;
  for (const std::string_view word : split(text, ',')) add_dimension(by, lowered(trim(word)));
  return by;
}

WallTime UsageSpan::first() const {
  const WallTime recorded = std::min(earliest.value_or(now), last());
  return std::max(since.value_or(recorded), recorded);
}

WallTime UsageSpan::last() const {
  const WallTime end = std::min(until.value_or(now), now);
  return std::max(since.value_or(end), end);
}

Period UsageSpan::fitting_period() const {
  if (last() - first() <= std::chrono::days(45)) return Period::day;
  return last() - first() <= std::chrono::weeks(32) ? Period::week : Period::month;
}

Periods cut_into_periods(const UsageSpan& span, std::optional<Period> period) {
  // An open end lies far out, so that nothing is lost that ends while the question is on its way.
  const WallTime horizon = span.now + std::chrono::days(3650);
  const WallTime begin = std::clamp(span.since.value_or(WallTime()), WallTime(), horizon);
  const WallTime end = std::clamp(span.until.value_or(horizon), begin, horizon);
  if (!period) return {{begin, end}, {""}};

  const WallTime first = std::clamp(span.first(), begin, end);
  Periods periods{{begin}, {period_name(first, *period)}};
  for (WallTime edge = next_period(first, *period); edge < std::min(span.last(), end);
       edge = next_period(edge, *period)) {
    periods.edges.push_back(edge);
    periods.names.push_back(period_name(edge, *period));
    if (periods.edges.size() == protocol::UsageFilter::kMostEdges) {
      throw Error("that is more than {} {}s; choose longer periods, or a later --since",
                  protocol::UsageFilter::kMostEdges - 1, name_of(*period));
    }
  }
  periods.edges.push_back(end);
  return periods;
}

double UsageData::share_of(const protocol::UsageRow& row) const {
  return everyones_seconds > 0 ? std::min(1.0, all_seconds(row) / everyones_seconds) : 0;
}

double all_seconds(const protocol::UsageRow& row) { return row.used_seconds + row.outside_seconds; }

std::optional<double> mean_wait_seconds(const protocol::UsageRow& row) {
  return per_started(row.wait_seconds, row);
}

std::optional<double> mean_slowdown(const protocol::UsageRow& row) {
  return per_started(row.slowdown, row);
}

void fill_in_groups(std::vector<protocol::UsageRow>& rows,
                    const std::function<std::string(const std::string&)>& group_of) {
  std::map<std::string, std::string> groups;
  for (protocol::UsageRow& row : rows) {
    if (!row.group.empty()) continue;
    const auto [known, is_new] = groups.try_emplace(row.user);
    if (is_new) known->second = group_of(row.user);
    row.group = known->second.empty() ? "unknown" : known->second;
  }
}

std::vector<protocol::UsageRow> folded(const std::vector<protocol::UsageRow>& rows,
                                       const Breakdown& by) {
  using Key = std::tuple<unsigned, std::string_view, std::string_view>;
  std::map<Key, protocol::UsageRow> sums;
  for (const protocol::UsageRow& row : rows) {
    add_row(sums[{by.period ? row.period : 0, by.user ? std::string_view(row.user) : "",
                  by.group ? std::string_view(row.group) : ""}],
            row);
  }
  std::vector<protocol::UsageRow> lines;
  lines.reserve(sums.size());
  for (auto& [key, sum] : sums) {
    std::tie(sum.period, sum.user, sum.group) = key;
    lines.push_back(std::move(sum));
  }
  std::ranges::stable_sort(lines, {}, [](const protocol::UsageRow& row) {
    return std::pair(row.period, -all_seconds(row));
  });
  return lines;
}

protocol::UsageRow total_of(const std::vector<protocol::UsageRow>& rows) {
  protocol::UsageRow total;
  for (const protocol::UsageRow& row : rows) add_row(total, row);
  return total;
}

}  // namespace psched::commands
