#include "psched/protocol/runner.h"

#include "psched/protocol/json_codec.h"

namespace psched::protocol {

std::string encode_order(const RunnerOrder& order) { return to_json_text(order); }
RunnerOrder decode_order(std::string_view text) { return from_json_text<RunnerOrder>(text); }

// The apid comes first, so that one run's notes are found without decoding the rest.
std::string encode_note(const RunNote& note) {
  return fmt::format("\n{} {}", note.apid, to_json_text(note));
}

std::vector<RunNote> decode_notes(std::string_view text, std::optional<Apid> run) {
  const std::string start = run ? fmt::format("{} ", *run) : "";
  std::vector<RunNote> notes;
  for (const std::string_view line : split(text, '\n')) {
    if (line.empty() || !line.starts_with(start)) continue;
    try {
      notes.push_back(from_json_text<RunNote>(line.substr(line.find(' ') + 1)));
    } catch (const Error&) {
      continue;
    }
  }
  return notes;
}

}  // namespace psched::protocol
