#include "psched/launch/aprun/each.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "kernel_iface/descriptor.h"
#include "psched/protocol/messages.h"
#include "psched/protocol/task_names.h"

namespace psched::launch {
namespace {

// The rest of what may be appended is for the table of lines.
constexpr Bytes kLargestList = protocol::kMostAppendedBytes - 28 * kMiB;
constexpr Bytes kLongestLine = 64 * kKiB;

bool is_shell(std::string_view program) {
  constexpr std::array kShells{"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish"};
  return std::ranges::count(kShells, program.substr(program.rfind('/') + 1)) > 0;
}

bool gives_script(std::string_view word) {
  return word.starts_with('-') && !word.starts_with("--") &&
         word.find('c') != std::string_view::npos;
}

bool depends_on_line(std::string_view text) {
  return protocol::fill_placeholders(text, "a/a.a", 1) !=
         protocol::fill_placeholders(text, "b/b.b", 1);
}

}  // namespace

std::vector<std::string> split_list(std::string_view content, std::string_view name, bool null) {
  std::string text = null ? std::string(content) : as_plain_utf8(content, name);
  if (!null && text.find('\0') != std::string::npos)
    throw Error("{} has NUL bytes; if they end its lines, give --null", name);
  if (!null) std::ranges::replace(text, '\r', '\n');
  std::vector<std::string> lines;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find(null ? '\0' : '\n', start), text.size());
    const std::string_view line = std::string_view(text).substr(start, end - start);
    if ((null ? line : trim(line)).empty()) continue;
    if (line.size() > kLongestLine)
      throw Error("line {} of {} has over {}", lines.size() + 1, name, describe_size(kLongestLine));
    if (lines.size() == protocol::kMostTasks)
      throw Error("{} has over {} lines; split it", name, protocol::kMostTasks);
    lines.emplace_back(line);
  }
  return lines;
}

std::vector<std::string> read_list(const JobWords& job) {
  const bool is_input = job.each == "-";
  const std::string name = is_input ? "standard input" : job.each;
  const kernel::Descriptor file = is_input ? kernel::Descriptor(dup(STDIN_FILENO))
                                           : kernel::Descriptor::open(job.each, O_RDONLY);
  std::string content;
  std::array<char, 65536> block;
  for (ssize_t got = 0; (got = read(file.get(), block.data(), block.size())) != 0;) {
    if (got < 0) throw_errno("cannot read {}", name);
    content.append(block.data(), got);
    if (content.size() > kLargestList)
      throw Error("{} has over {}; split it", name, describe_size(kLargestList));
  }
  return split_list(content, name, job.null);
}

void refuse_lines_as_code(const CommandLine& line) {
  for (const Segment& segment : line.segments) {
    const std::vector<std::string>& argv = segment.argv;
    const auto flag = std::find_if(std::ranges::find_if(argv, is_shell), argv.end(), gives_script);
    if (flag == argv.end()) continue;
    const auto script = std::find_if(
        flag, argv.end(), [](const std::string& word) { return !word.starts_with('-'); });
    if (script != argv.end() && !depends_on_line(*script)) continue;
    throw UsageError(
        "a shell would take each line for code; make it an argument, as in sh -c 'gzip \"$1\"' sh "
        "{{}}");
  }
}

void protect_files(protocol::JobSpec& spec, const std::vector<std::string>& lines) {
  namespace fs = std::filesystem;
  std::vector<std::size_t> names;
  for (const std::string& pattern : {spec.output, spec.error}) {
    if (!depends_on_line(pattern)) continue;
    protocol::PatternValues task{.index = 0};
    for (const std::string& line : lines) {
      task.index = task.index.value() + 1;
      task.line = line;
      const fs::path path = fs::path(protocol::expand_pattern(pattern, task)).lexically_normal();
      if (path == fs::path(line).lexically_normal())
        throw Error("the task for {} would write its output over that; name another file",
                    excerpt(line));
      names.push_back(hash_value(path));
    }
  }
  std::ranges::sort(names);
  spec.append = std::ranges::adjacent_find(names) != names.end();
}

}  // namespace psched::launch
