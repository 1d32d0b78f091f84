// aprun's arguments, one on each line. Leading APRUN_ words are its environment.
#include "fuzz.h"
#include "psched/launch/options/command_line.h"

void psched::fuzz::exercise(std::string_view input) {
  std::vector<std::string> environment;
  std::vector<std::string> words;
  for (const std::string_view word : split(input.substr(0, input.find('\0')), '\n')) {
    (words.empty() && word.starts_with("APRUN_") ? environment : words).emplace_back(word);
  }
  const auto variable = [&](const char* name) -> const char* {
    const std::string prefix = fmt::format("{}=", name);
    for (const std::string& each : environment) {
      if (each.starts_with(prefix)) return each.c_str() + prefix.size();
    }
    return nullptr;
  };

  const launch::CommandLine line = launch::parse_command_line(words, variable);
  if (line.help || line.version) return;
  require(!line.segments.empty(), "a line names a program");
  for (const launch::Segment& segment : line.segments) {
    require(!segment.argv.empty() || line.dry_run, "each part names a program");
    require(segment.part.pes >= 1 && segment.part.pes <= launch::kMaxPes && segment.part.depth >= 1,
            "the counts are in range");
  }
}
