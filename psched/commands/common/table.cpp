#include "psched/commands/common/table.h"

#include <utf8proc.h>

#include <algorithm>
#include <utility>

#include "config/text.h"

namespace psched::commands {
namespace {

constexpr char kEscape = '\033';

// A colour sequence, or one character.
struct Glyph {
  std::string_view bytes;
  std::size_t columns = 0;
};

Glyph take_glyph(std::string_view& text) {
  const auto take = [&](std::size_t size) {
    return std::exchange(text, text.substr(size)).substr(0, size);
  };
  if (text.front() == kEscape) return {take(std::min(text.find('m'), text.size() - 1) + 1)};
  utf8proc_int32_t code = 0;
  const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                     std::ssize(text), &code);
  return size > 0 ? Glyph{take(size), static_cast<std::size_t>(utf8proc_charwidth(code))}
                  : Glyph{take(1), 1};
}

}  // namespace

std::size_t width_of(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) width += take_glyph(text).columns;
  return width;
}

std::string clipped(std::string_view text, std::size_t width) {
  if (width_of(text) <= width) return std::string(text);
  std::string kept;
  for (std::size_t column = 0; !text.empty();) {
    const auto [bytes, columns] = take_glyph(text);
    // Colour sequences past the cut stay, so that the colour ends.
    if (bytes.front() == kEscape || column + columns < width) {
      kept += bytes;
    } else if (column < width) {
      kept += '~';
    }
    column += columns;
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

void Table::add(std::vector<std::string> cells) {
  make_room(cells);
  rows_.push_back(std::move(cells));
}

void Table::make_room(const std::vector<std::string>& cells) {
  for (std::size_t at = 0; at < columns_.size(); ++at) {
    widest_[at] = std::max(widest_[at], width_of(cells.at(at)));
  }
}

std::string Table::line(const std::vector<std::string>& cells) const {
  std::string text;
  for (std::size_t at = 0; at < columns_.size(); ++at) {
    const Column& column = columns_[at];
    if (widest_[at] == 0 && column.optional) continue;
    const std::size_t used = width_of(cells[at]);
    const std::size_t spare =
        std::max({used, widest_[at], column.heading.size(), column.least_width}) - used;
    const std::size_t before = column.align == Align::right ? spare : 0;
    text.append(before, ' ').append(cells[at]).append(spare - before + gap_, ' ');
  }
  text.erase(text.find_last_not_of(' ') + 1);
  return text;
}

std::string Table::heading_line() const {
  std::vector<std::string> headings(columns_.size());
  std::ranges::transform(columns_, headings.begin(), &Column::heading);
  return line(headings);
}

Lines Table::lines() const {
  Lines lines{heading_line()};
  for (const auto& row : rows_) lines.push_back(line(row));
  return lines;
}

std::string Table::text() const { return text_of(lines()); }

}  // namespace psched::commands
