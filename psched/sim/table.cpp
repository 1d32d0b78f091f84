// Traces with a line of column names: sacct's, between bars, and psched's history as CSV.
#include <algorithm>
#include <utility>

#include "config/error.h"
#include "config/text.h"
#include "psched/sim/formats.h"
#include "psched/sim/records.h"

namespace psched::sim {
namespace {

// As RFC 4180 has it. sacct quotes nothing, so between bars a quote is just part of a job's name,
// unless a spreadsheet has quoted the whole line's cells.
std::vector<std::string> split_cells(std::string_view line, char separator) {
  std::vector<std::string> cells(1);
  const bool has_quoting = separator != '|' || line.starts_with('"');
  bool quoted = false;
  char before = 0;
  for (const char letter : line) {
    if (letter == '"' && has_quoting) {
      quoted = !quoted;
      if (quoted && before == '"') cells.back() += letter;
    } else if (letter == separator && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += letter;
    }
    before = letter;
  }
  for (std::string& cell : cells) cell = std::string(trim(cell));
  return cells;
}

struct Heading {
  char separator = 0;
  std::vector<std::string> names;
};

std::optional<Heading> as_heading(std::string_view line) {
  if (trim(line).starts_with(';') || trim(line).starts_with('#')) return std::nullopt;
  for (const char separator : {'|', ',', ';', '\t'}) {
    std::vector<std::string> names = split_cells(lowered(line), separator);
    while (!names.empty() && names.back().empty()) names.pop_back();
    for (const char* telling : {"jobid", "jobidraw", "submit", "apid", "posted"}) {
      if (names.size() > 1 && std::ranges::count(names, telling) > 0)
        return Heading{separator, names};
    }
  }
  return std::nullopt;
}

Row row_of(const Heading& heading, std::vector<std::string> cells) {
  // `sacct -p` and spreadsheets end lines with separators.
  while (cells.size() > heading.names.size() && cells.back().empty()) cells.pop_back();
  if (cells.size() != heading.names.size()) {
    throw Error(
        "it has {} fields under {} column names; mend it, or leave out columns whose text may hold "
        "a '{}'",
        cells.size(), heading.names.size(), heading.separator);
  }
  Row row;
  for (std::size_t at = 0; at < cells.size(); ++at) row[heading.names[at]] = std::move(cells[at]);
  return row;
}

// Without -X, sacct lists each job's steps after it. With no job before it, "7.0" is not a step
// but a whole number that has been given a decimal point.
class StepFilter {
 public:
  bool is_step(std::string_view id) {
    const std::string_view job = id.substr(0, id.find('.'));
    const std::string_view step = id.substr(job.size());
    const bool follows_job = std::exchange(last_job_, job) == job;
    return !step.empty() && (follows_job || step.find_first_not_of(".0") != std::string_view::npos);
  }

 private:
  std::string last_job_;
};

}  // namespace

bool has_column_names(std::string_view text) {
  // A title or a shell prompt may stand above them.
  constexpr int kLinesSearched = 10;
  bool found = false;
  int lines = 0;
  each_line(text, "", [&](std::string_view line) {
    found = as_heading(line).has_value();
    return !found && ++lines < kLinesSearched;
  });
  return found;
}

Workload parse_table(std::string_view text, const std::string& name) {
  Workload workload;
  std::optional<Heading> heading;
  StepFilter steps;
  each_line(text, name, [&](std::string_view line) {
    // Several runs of sacct may have been put into one file, each with its heading.
    if (auto fresh = as_heading(line); fresh && (!heading || fresh->names == heading->names)) {
      check_columns(row_of(*fresh, fresh->names));
      heading = std::move(fresh);
    } else if (heading && !trim(line).starts_with('#')) {
      std::vector<std::string> cells = split_cells(line, heading->separator);
      if (std::ranges::all_of(cells, &std::string::empty)) return true;
      const Row row = row_of(*heading, std::move(cells));
      if (!steps.is_step(id_of(row))) add_row(row, workload);
    }
    return true;
  });
  return workload;
}

}  // namespace psched::sim
