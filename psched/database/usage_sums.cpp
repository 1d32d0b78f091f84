#include "psched/database/usage_sums.h"

#include <algorithm>
#include <charconv>
#include <tuple>

#include "config/error.h"

namespace psched::db {
namespace {

// Without a floor, a short wait for a very short run would swamp the mean slowdown.
constexpr Duration kShortestRun = std::chrono::seconds(10);

void count_ending(protocol::UsageRow& row, const AppUse& use) {
  ++row.ended;
  if (!use.started) return;
  ++row.started;
  const double wait = std::max(to_seconds(*use.started - use.posted), 0.0);
  row.wait_seconds += wait;
  row.longest_wait_seconds = std::max(row.longest_wait_seconds, wait);
  row.slowdown += std::max(
      1.0, to_seconds(use.ended - use.posted) / to_seconds(std::max(use.in_slices, kShortestRun)));
}

bool is_all_zero(const protocol::UsageRow& row) {
  return row.ended == 0 && row.used_seconds == 0 && row.reserved_seconds == 0 &&
         row.outside_seconds == 0 && row.peak_memory == 0 && row.gpu_seconds == 0;
}

}  // namespace

UsageSums::UsageSums(const protocol::UsageFilter& filter) : filter_(filter) {
  if (filter.edges.size() > protocol::UsageFilter::kMostEdges) {
    throw Error("a report has at most {} periods; ask for longer ones",
                protocol::UsageFilter::kMostEdges - 1);
  }
  if (!std::ranges::is_sorted(filter.edges)) throw Error("the periods' edges are out of order");
}

void UsageSums::spread(WallTime start, WallTime end, const auto& take) const {
  const std::vector<WallTime>& edges = filter_.edges;
  start = std::min(start, end);  // The clock may have been set back.
  const auto after =
      static_cast<std::size_t>(std::ranges::upper_bound(edges, start) - edges.begin());
  if (start == end) {
    if (after != 0 && after != edges.size()) take(after - 1, 1.0);
    return;
  }
  for (std::size_t next = std::max<std::size_t>(after, 1);
       next < edges.size() && edges[next - 1] < end; ++next) {
    const Duration part = std::min(end, edges[next]) - std::max(start, edges[next - 1]);
    if (part > Duration::zero()) take(next - 1, to_seconds(part) / to_seconds(end - start));
  }
}

void UsageSums::add(const AppUse& use) {
  const std::uint32_t owner = owner_of(use.user, use.group);
  spread(use.started.value_or(use.ended), use.ended, [&](std::size_t period, double part) {
    protocol::UsageRow& sums = row(owner, period);
    sums.used_seconds += part * to_seconds(use.cpu_time);
    sums.reserved_seconds += part * use.reserved_seconds;
    sums.gpu_seconds += part * use.gpu_seconds;
    sums.peak_memory = std::max(sums.peak_memory, use.peak_memory);
  });
  if (use.alive) return;
  spread(use.ended, use.ended,
         [&](std::size_t period, double) { count_ending(row(owner, period), use); });
}

void UsageSums::add_outside(std::string_view user, std::string_view group, WallTime from,
                            double seconds) {
  const std::uint32_t owner = owner_of(user, group);
  spread(from, from + kOutsideBucket, [&](std::size_t period, double part) {
    row(owner, period).outside_seconds += part * seconds;
  });
}

std::uint32_t UsageSums::owner_of(std::string_view user, std::string_view group) {
  if (!filter_.by_user) user = group = "";
  key_.assign(user).append(1, '\0').append(group);
  const auto [entry, is_new] =
      numbers_.try_emplace(key_, static_cast<std::uint32_t>(owners_.size()));
  if (is_new) owners_.emplace_back(user, group);
  return entry->second;
}

protocol::UsageRow& UsageSums::row(std::uint32_t owner, std::size_t period) {
  const auto [entry, is_new] =
      rows_.try_emplace(std::uint64_t{owner} * protocol::UsageFilter::kMostEdges + period);
  protocol::UsageRow& sums = entry->second;
  if (!is_new) return sums;
  if (rows_.size() > kMostRows) {
    throw Error("the report would have over {} rows; ask for longer periods or fewer users",
                kMostRows);
  }
  sums.period = static_cast<unsigned>(period);
  std::tie(sums.user, sums.group) = owners_[owner];
  return sums;
}

std::vector<protocol::UsageRow> UsageSums::rows() const {
  std::vector<protocol::UsageRow> rows;
  rows.reserve(rows_.size());
  for (const auto& [key, sums] : rows_) {
    if (!is_all_zero(sums)) rows.push_back(sums);
  }
  std::ranges::sort(rows, {}, [](const protocol::UsageRow& sums) {
    return std::tie(sums.period, sums.user, sums.group);
  });
  return rows;
}

unsigned count_ids(std::string_view list) {
  unsigned count = 0;
  const char* const end = list.data() + list.size();
  for (const char* at = list.data(); at != end;) {
    unsigned first = 0;
    at = std::from_chars(at, end, first).ptr;
    unsigned last = first;
    if (at != end && *at == '-') at = std::from_chars(at + 1, end, last).ptr;
    count += std::max(first, last) - first + 1;
    if (at != end) ++at;
  }
  return count;
}

}  // namespace psched::db
