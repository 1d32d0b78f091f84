// A table's line of column names, and how the lines below it are cut into cells.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "psched/sim/traces/records.h"

namespace psched::sim {

class Heading {
 public:
  // If the line names a column of sacct's or of psched's history.
  static std::optional<Heading> in(std::string_view line);

  // What keeps these columns from describing a job, if anything does.
  std::optional<std::string> fault() const;

  // True for a line of dashes. The one under sacct's padded names gives the columns' widths.
  bool take_rule(std::string_view line);

  // Without the empty ones at the end that the heading has too.
  std::vector<std::string> cells(std::string_view line) const;

  // The row that the cells make. sacct quotes nothing, so there may be more cells than columns:
  // then, a row for each column of text that may have held the separators.
  std::vector<Row> interpretations(const std::vector<std::string>& cells) const;

 private:
  Heading(std::string_view line, std::string separator);

  std::optional<std::vector<std::string>> padded_cells(std::string_view line) const;
  Row row_of(const std::vector<std::string>& cells, std::size_t long_column) const;

  std::string separator_;  // Empty for blanks.
  std::vector<std::string> names_;
  std::size_t trailing_separators_ = 0;
  std::vector<std::size_t> column_ends_;
};

}  // namespace psched::sim
