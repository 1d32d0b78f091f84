#include "psched/sim/traces/heading.h"

#include <algorithm>
#include <array>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "psched/sim/traces/formats.h"

namespace psched::sim {
namespace {

constexpr std::array<std::string_view, 5> kKnownColumns{"jobid", "jobidraw", "submit", "apid",
                                                        "posted"};

// Users write these, or they are lists.
bool holds_free_text(std::string_view column) {
  const auto parts = {"name",  "constraint", "comment", "submitline", "workdir",     "extra",
                      "wckey", "container",  "std",     "licenses",   "nodelist",    "tres",
                      "gres",  "partition",  "account", "flags",      "reservation", "feature"};
  return std::ranges::any_of(parts,
                             [&](const char* part) { return column.find(part) != column.npos; });
}

// Takes a cell in RFC 4180's quotes off the line. Any other quote is just part of a job's name.
std::optional<std::string> take_quoted(std::string_view& line, std::string_view separator) {
  const std::size_t open = line.find_first_not_of(' ');
  if (open == std::string_view::npos || line[open] != '"') return std::nullopt;
  std::string cell;
  for (std::size_t at = open + 1; at < line.size(); cell += line[at++]) {
    if (line[at] != '"' || line.substr(++at).starts_with('"')) continue;
    const std::string_view rest = line.substr(at);
    if (!trim(rest.substr(0, rest.find(separator))).empty()) break;
    line = rest;
    return cell;
  }
  return std::nullopt;
}

std::vector<std::string> split_cells(std::string_view line, std::string_view separator) {
  std::vector<std::string> cells;
  if (separator.empty()) {
    for (const std::string_view word : split_blanks(line)) cells.emplace_back(word);
    return cells;
  }
  const bool has_quoting = separator != "|" || line.starts_with('"');
  while (true) {
    const auto quoted = has_quoting ? take_quoted(line, separator) : std::nullopt;
    const std::size_t end = line.find(separator);
    cells.emplace_back(trim(quoted ? std::string_view(*quoted) : line.substr(0, end)));
    if (end == std::string_view::npos) return cells;
    line.remove_prefix(end + separator.size());
  }
}

// sacct's --delimiter may be any text; this finds one that has no letters.
std::string after_first_name(std::string_view line) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz";
  line.remove_prefix(std::min(line.find_first_not_of(kLetters), line.size()));
  return std::string(trim(line.substr(0, line.find_first_of(kLetters))));
}

}  // namespace

Heading::Heading(std::string_view line, std::string separator)
    : separator_(std::move(separator)), names_(split_cells(line, separator_)) {
  for (; !names_.empty() && names_.back().empty(); names_.pop_back()) ++trailing_separators_;
  // sacct cuts this name to its column's width.
  std::ranges::replace(names_, std::string("timelimitr"), std::string("timelimitraw"));
}

std::optional<Heading> Heading::in(std::string_view line) {
  const std::string text = lowered(line);
  const auto mentions = [&](std::string_view word) { return text.find(word) != std::string::npos; };
  if (std::ranges::none_of(kKnownColumns, mentions)) return std::nullopt;
  // The command that wrote the file lists the same names.
  if (trim(text).starts_with(';') || trim(text).starts_with('#') || mentions("sacct "))
    return std::nullopt;
  const std::array<std::string, 6> separators{
      after_first_name(trim(text)), "|", ",", ";", "\t", ""};
  for (const std::string& separator : separators) {
    if (separator.empty() && &separator != &separators.back()) continue;
    Heading heading(text, separator);
    const auto& names = heading.names_;
    if (names.size() > 1 && std::ranges::find_first_of(names, kKnownColumns) != names.end())
      return heading;
  }
  return std::nullopt;
}

std::optional<std::string> Heading::fault() const { return missing_column(row_of(names_, 0)); }

bool Heading::take_rule(std::string_view line) {
  if (line.find("--") == std::string_view::npos ||
      line.find_first_not_of("-=+|: \t") != std::string_view::npos)
    return false;
  const auto dashes = split_blanks(line);
  if (separator_.empty() && dashes.size() == names_.size()) {
    column_ends_.clear();
    for (const std::string_view run : dashes) {
      column_ends_.push_back(static_cast<std::size_t>(run.data() - line.data()) + run.size());
    }
  }
  return true;
}

std::optional<std::vector<std::string>> Heading::padded_cells(std::string_view line) const {
  if (column_ends_.empty()) return std::nullopt;
  std::vector<std::string> found;
  std::size_t start = 0;
  for (const std::size_t end : column_ends_) {
    if (end < line.size() && line[end] != ' ') return std::nullopt;
    found.emplace_back(trim(line.substr(std::min(start, line.size()), end - start)));
    start = end;
  }
  return found;
}

std::vector<std::string> Heading::cells(std::string_view line) const {
  if (auto padded = padded_cells(line)) return std::move(*padded);
  std::vector<std::string> found = split_cells(line, separator_);
  for (std::size_t left = trailing_separators_;
       left > 0 && found.size() > names_.size() && found.back().empty(); --left) {
    found.pop_back();
  }
  return found;
}

// The cells that are too many belong to `long_column`, which keeps only its first.
Row Heading::row_of(const std::vector<std::string>& cells, std::size_t long_column) const {
  const std::size_t extra = cells.size() - names_.size();
  Row row;
  for (std::size_t at = 0; at < names_.size(); ++at) {
    row[names_[at]] = cells[at > long_column ? at + extra : at];
  }
  return row;
}

std::vector<Row> Heading::interpretations(const std::vector<std::string>& cells) const {
  if (cells.size() == names_.size()) return {row_of(cells, 0)};
  std::vector<Row> rows;
  if (cells.size() > names_.size()) {
    for (std::size_t at = 0; at < names_.size(); ++at) {
      if (holds_free_text(names_[at])) rows.push_back(row_of(cells, at));
    }
    // A spreadsheet pads its lines to the longest.
    const auto past_last = cells.begin() + std::ssize(names_);
    if (std::all_of(past_last, cells.end(), [](const std::string& cell) { return cell.empty(); }))
      rows.push_back(row_of(cells, names_.size()));
  }
  if (rows.empty()) {
    throw Error("it has {} under {} column names; mend it, or write the file with {}",
                counted(cells.size(), "field"), names_.size(), kGoodSacct);
  }
  return rows;
}

}  // namespace psched::sim
