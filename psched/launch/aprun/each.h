// aprun --each: a task for each line of a list.
#pragma once

#include <string>
#include <vector>

#include "psched/launch/options/command_line.h"
#include "psched/protocol/job_spec.h"

namespace psched::launch {

// Without the blank ones. Any line ends, a byte order mark and UTF-16 read as a clean file does,
// unless the lines end in NUL. Both throw Error.
std::vector<std::string> split_list(std::string_view content, std::string_view name, bool null);
std::vector<std::string> read_list(const JobWords& job);

// Throws UsageError if a line would be read as a shell's code.
void refuse_lines_as_code(const CommandLine& line);
// Throws if a task would write over the file that its line names. Tasks whose outputs have one name
// are made to add to it.
void protect_files(protocol::JobSpec& spec, const std::vector<std::string>& lines);

}  // namespace psched::launch
