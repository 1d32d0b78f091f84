// The readers of each kind of trace, and what they share. They take text with no byte order mark.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "psched/sim/traces/workload.h"

namespace psched::sim {

// The way out of most faults in a site's file.
constexpr std::string_view kGoodSacct =
    "sacct -PX -o JobID,User,Submit,Start,End,Elapsed,AllocCPUS,Timelimit";

// Whether the line is mostly numbers between blanks, as no title or heading is.
bool is_swf_job(std::string_view line);
Workload parse_swf(std::string_view text, const std::string& name);
// sacct's output or psched's history: a line of column names, then a job on each line.
Workload parse_table(std::string_view text, const std::string& name);
Workload parse_history_json(std::string_view text, const std::string& name);

// Calls `read` with each line that is not blank, until it returns false. An Error from it leaves
// as "NAME:LINE: ...".
void each_line(std::string_view text, const std::string& name,
               const std::function<bool(std::string_view line)>& read);

// These throw for what no real trace holds, so that sums of them cannot overflow.
Duration from_seconds(double seconds);
unsigned to_width(double cpus);
// None for zero or less, and for more than any CPU has: traces write both for "no limit".
std::optional<Bytes> to_memory_per_cpu(double bytes);

}  // namespace psched::sim
