// Text in aligned columns. Widths count characters, not bytes, and leave out colour sequences.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace psched::commands {

using Lines = std::vector<std::string>;

enum class Align : unsigned char { left, right };

struct Column {
  std::string heading;
  Align align = Align::left;
  std::size_t least_width = 0;
  bool optional = false;  // It is left out if no row has anything in it.
};

class Table {
 public:
  explicit Table(std::vector<Column> columns, std::size_t gap = 1)
      : columns_(std::move(columns)), widest_(columns_.size()), gap_(gap) {}

  // One cell for each column.
  void add(std::vector<std::string> cells);
  bool empty() const { return rows_.empty(); }

  // The headings, then the rows. No line ends in a blank.
  Lines lines() const;
  std::string text() const;

  // For rows that are too many to keep: make room for each, and then ask for their lines.
  void make_room(const std::vector<std::string>& cells);
  std::string heading_line() const;
  std::string line(const std::vector<std::string>& cells) const;

 private:
  std::vector<Column> columns_;
  std::vector<std::size_t> widest_;  // Of each column's cells.
  std::size_t gap_;
  std::vector<std::vector<std::string>> rows_;
};

std::size_t width_of(std::string_view text);
// Cuts what does not fit, and marks the cut with '~'.
std::string clipped(std::string_view text, std::size_t width);
// Breaks at blanks. Each line begins with `indent`.
Lines wrapped(std::string_view text, std::size_t width, std::string_view indent);
std::string joined(const std::vector<std::string>& words, std::string_view separator);
// Each line with its newline.
std::string text_of(const Lines& lines);

}  // namespace psched::commands
