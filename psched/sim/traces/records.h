// One line of sacct's output or of psched's history, by column name.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "psched/sim/traces/workload.h"

namespace psched::sim {

// The names are in lower case. A value that is not known is empty.
using Row = std::map<std::string, std::string, std::less<>>;

// What the columns that sacct leaves blank for a step say of a row.
enum class RowKind : unsigned char { job, step, unknown };

// What a row says, before it is known whether another row is about the same job.
struct Record {
  Job job;
  std::string cluster;
  RowKind kind = RowKind::unknown;
  bool from_history = false;
  bool requeued = false;
  std::optional<Duration> started;
  std::string_view skipped_for;  // Empty if it can be replayed.

  Duration ended() const { return started.value_or(job.submitted) + job.run; }
  bool operator==(const Record&) const = default;
};

// A message, if these columns cannot describe a job.
std::optional<std::string> missing_column(const Row& row);
std::string id_of(const Row& row);
// Whether its id has a part that only a step's has, as in 7.batch or 7.1.
bool has_step_id(const Row& row);
Record record_of(const Row& row);

}  // namespace psched::sim
