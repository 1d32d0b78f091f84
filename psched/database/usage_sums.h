// Sums records into a usage report's rows. SQL cannot spread a run over periods, and its GROUP BY
// sorts; this takes one pass, and allocates only for a new row of the report.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "psched/protocol/records.h"

namespace psched::db {

// What a report needs of an account. The views last only until it has been added.
struct AppUse {
  std::string_view user;
  std::string_view group;
  WallTime posted;
  std::optional<WallTime> started;
  WallTime ended;
  bool alive = false;  // Then `ended` is now.
  Duration in_slices{};
  Duration cpu_time{};
  double reserved_seconds = 0;
  Bytes peak_memory = 0;
  double gpu_seconds = 0;
};

class UsageSums {
 public:
  static constexpr std::size_t kMostRows = 200'000;
  static constexpr Duration kOutsideBucket = std::chrono::minutes(15);

  // The filter has at least two edges, and outlives this. Its user is the caller's to apply.
  explicit UsageSums(const protocol::UsageFilter& filter);

  // Both throw Error past kMostRows.
  void add(const AppUse& use);
  void add_outside(std::string_view user, std::string_view group, WallTime from, double seconds);

  std::vector<protocol::UsageRow> rows() const;

 private:
  // A number for each pair of user and group.
  std::uint32_t owner_of(std::string_view user, std::string_view group);
  protocol::UsageRow& row(std::uint32_t owner, std::size_t period);
  // Calls `take` with each period that the span touches, and the part of the span that is in it.
  void spread(WallTime start, WallTime end, const auto& take) const;

  const protocol::UsageFilter& filter_;
  std::string key_;  // Kept for its capacity.
  std::unordered_map<std::string, std::uint32_t> numbers_;
  std::vector<std::pair<std::string, std::string>> owners_;
  std::unordered_map<std::uint64_t, protocol::UsageRow> rows_;
};

// How many a list such as "0-3,8" names, without building the set.
unsigned count_ids(std::string_view list);

}  // namespace psched::db
