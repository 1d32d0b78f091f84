#include "psched/launch/aprun/task_setup.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "config/error.h"

namespace psched::launch {

int shortage_in(const std::exception& error) {
  constexpr std::array kShortages{ENOSPC, EDQUOT, EROFS, EFBIG, EIO, EAGAIN, ENOMEM, ENFILE};
  const auto* failure = dynamic_cast<const std::system_error*>(&error);
  const int cause = failure != nullptr ? failure->code().value() : 0;
  return std::ranges::count(kShortages, cause) > 0 ? cause : 0;
}

void fill_in(Segment& segment, const protocol::PatternValues& task) {
  if (!task.line) return;
  if (std::ranges::none_of(segment.argv, protocol::has_placeholder))
    segment.argv.emplace_back("{}");
  const auto fill = [&](std::string& text) {
    text = protocol::fill_placeholders(text, *task.line, task.index.value_or(0));
  };
  std::ranges::for_each(segment.argv, fill);
  fill(segment.directory);
}

bool has_pattern_in_folder(std::string_view path) {
  if (protocol::has_placeholder(path)) return true;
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
