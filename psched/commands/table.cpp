#include "psched/commands/table.h"

#include <algorithm>

#include "config/text.h"

namespace psched::commands {
namespace {

constexpr char kEscape = '\033';

// The bytes of the colour sequence, or of the one character, that `text` begins with.
std::size_t first_unit(std::string_view text) {
  if (text.front() == kEscape) return std::min(text.find('m'), text.size() - 1) + 1;
  std::size_t size = 1;
  while (size < text.size() && (text[size] & 0xc0) == 0x80) ++size;
  return size;
}

}  // namespace

std::size_t width_of(std::string_view text) {
  std::size_t width = 0;
  for (; !text.empty(); text.remove_prefix(first_unit(text))) {
    if (text.front() != kEscape) ++width;
  }
  return width;
}

std::string clipped(std::string_view text, std::size_t width) {
  if (width_of(text) <= width) return std::string(text);
  std::string kept;
  for (std::size_t column = 0; !text.empty(); text.remove_prefix(first_unit(text))) {
    // Colour sequences past the cut stay, so that the colour ends.
    if (text.front() == kEscape || ++column < width) {
      kept += text.substr(0, first_unit(text));
    } else if (column == width) {
      kept += '~';
    }
  }
  return kept;
}

Lines wrapped(std::string_view text, std::size_t width, std::string_view indent) {
  Lines lines;
  for (const std::string_view word : split_blanks(text)) {
    const bool fits = !lines.empty() && width_of(lines.back()) + 1 + width_of(word) <= width;
    (fits ? lines.back() += ' ' : lines.emplace_back(indent)) += word;
  }
  return lines;
}

std::string joined(const std::vector<std::string>& words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) {
    if (&word != words.data()) text += separator;
    text += word;
  }
  return text;
}

std::string text_of(const Lines& lines) { return lines.empty() ? "" : joined(lines, "\n") + '\n'; }

// Zero for a column that is left out.
std::vector<std::size_t> Table::widths() const {
  std::vector<std::size_t> widths(columns_.size());
  for (std::size_t at = 0; at < columns_.size(); ++at) {
    for (const auto& row : rows_) widths[at] = std::max(widths[at], width_of(row.at(at)));
    const Column& column = columns_[at];
    if (widths[at] == 0 && column.optional) continue;
    widths[at] = std::max({widths[at], column.heading.size(), column.least_width});
  }
  return widths;
}

std::string Table::line(const std::vector<std::string>& cells,
                        const std::vector<std::size_t>& widths) const {
  std::string text;
  for (std::size_t at = 0; at < columns_.size(); ++at) {
    if (widths[at] == 0) continue;
    const std::size_t spare = widths[at] - width_of(cells[at]);
    const std::size_t before = columns_[at].align == Align::right ? spare : 0;
    text.append(before, ' ').append(cells[at]).append(spare - before + gap_, ' ');
  }
  text.erase(text.find_last_not_of(' ') + 1);
  return text;
}

Lines Table::lines() const {
  const std::vector<std::size_t> sizes = widths();
  std::vector<std::string> headings(columns_.size());
  std::ranges::transform(columns_, headings.begin(), &Column::heading);
  Lines lines{line(headings, sizes)};
  for (const auto& row : rows_) lines.push_back(line(row, sizes));
  return lines;
}

std::string Table::text() const { return text_of(lines()); }

}  // namespace psched::commands
