#include "psched/launch/aprun/task_setup.h"

#include <unistd.h>

#include <algorithm>

#include "config/error.h"

namespace psched::launch {

bool has_pattern_in_folder(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return slash != std::string_view::npos && path.find('%') < slash;
}

CommandLine enter_job(const protocol::JobSpec& spec) {
  if (chdir(spec.directory.c_str()) != 0) throw_errno("cannot work in {}", spec.directory);
  return parse_command_line(spec.words, [&spec](const char* name) -> const char* {
    const std::string start = std::string(name) + '=';
    const auto found = std::ranges::find_if(
        spec.environment, [&](const std::string& entry) { return entry.starts_with(start); });
    return found == spec.environment.end() ? nullptr : found->c_str() + start.size();
  });
}

}  // namespace psched::launch
