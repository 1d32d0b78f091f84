// How arrays, and the tasks of a job, are written. The parsers throw Error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "psched/protocol/job_records.h"

namespace psched::protocol {

inline constexpr std::size_t kMostTasks = 1'000'000;

struct Array {
  std::vector<TaskIndex> indices;  // In order, each once.
  unsigned most_at_once = 0;       // Zero for no limit.
};

// "1-1000%8", "0-15:4", "1,5,9-12"
Array parse_array(std::string_view text);
// `indices` are in order. It reads back the same.
std::string format_indices(const std::vector<TaskIndex>& indices);

// The same array with another limit, or with zero none.
std::string with_throttle(std::string_view array, unsigned most_at_once);

// "7", "7_3", "7_[1-3,9]"
TaskRef parse_task_ref(std::string_view text);
// "7,8_[1,5]"
std::vector<TaskRef> parse_task_refs(std::string_view list);
std::string format_task_ref(const TaskRef& ref);

}  // namespace psched::protocol
