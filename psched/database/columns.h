// Times and apids as the tables hold them.
#pragma once

#include <optional>

#include "config/units.h"
#include "psched/database/sqlite.h"

namespace psched::db {

inline std::int64_t stored(Duration span) { return span.count(); }
inline std::int64_t stored(WallTime time) { return stored(time.time_since_epoch()); }
inline std::int64_t stored(Apid apid) { return static_cast<std::int64_t>(number(apid)); }

template <class T>
std::optional<std::int64_t> stored(const std::optional<T>& value) {
  return value ? std::optional(stored(*value)) : std::nullopt;
}

inline WallTime time_in(const Statement& row, int column) {
  return WallTime(Duration(row.integer(column)));
}

inline std::optional<WallTime> time_or_null_in(const Statement& row, int column) {
  const auto count = row.integer_or_null(column);
  return count ? std::optional(WallTime(Duration(*count))) : std::nullopt;
}

}  // namespace psched::db
