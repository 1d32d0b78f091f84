#include "psched/commands/common/escaping.h"

#include <fmt/format.h>

#include "config/text.h"

namespace psched::commands {
namespace {

// A spreadsheet runs a cell that begins with a formula's first sign, and
// one that is set to split at semicolons begins a cell after each, whatever the quotes say.
std::string escape_formulas(std::string_view raw) {
  std::string text;
  bool at_start = true;
  for (const char letter : printable(raw)) {
    if (at_start && std::string_view("=+-@").find(letter) != std::string_view::npos) text += '\'';
    text += letter;
    at_start = letter == ';' || (at_start && (letter == ' ' || letter == '"'));
  }
  return text;
}

}  // namespace

std::string csv_cell(const std::string& text) {
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string cell = "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

std::string csv_text(std::string_view raw) { return csv_cell(escape_formulas(raw)); }

std::string markup_text(std::string_view raw) {
  std::string safe;
  for (const char letter : printable(raw)) {
    const bool markup = letter == '<' || letter == '>' || letter == '&';
    safe += markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  // UTF-8 has these two, and XML does not.
  for (const std::string_view banned : {"\xef\xbf\xbe", "\xef\xbf\xbf"}) {
    for (auto at = safe.find(banned); at != std::string::npos; at = safe.find(banned)) {
      safe.replace(at, banned.size(), "?");
    }
  }
  return safe;
}

}  // namespace psched::commands
