#include "psched/slurm_commands/columns.h"

#include <algorithm>
#include <ctime>

#include "config/spelling.h"
#include "config/text.h"

namespace psched::slurm_commands {
namespace {

// Takes ".18" off the front of `text`.
void take_width(std::string_view& text, Column& column) {
  constexpr std::int64_t kWidest = 10'000;
  column.right = text.starts_with('.');
  if (column.right) text.remove_prefix(1);
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  column.width = digits == 0 ? 0 : parse_integer(text.substr(0, digits), 0, kWidest);
  text.remove_prefix(digits);
}

}  // namespace

Columns columns_by_letter(std::string_view format) {
  Columns columns(1);
  while (true) {
    const std::size_t mark = format.find('%');
    columns.back().suffix += format.substr(0, mark);
    if (mark == std::string_view::npos) return columns;
    format.remove_prefix(mark + 1);
    if (format.starts_with("all")) throw UsageError("%all cannot be honoured; name the fields");
    Column column{.by_letter = true};
    if (format.starts_with('#') || format.starts_with('-')) format.remove_prefix(1);
    take_width(format, column);
    if (format.empty() || format[0] == '%') continue;
    column.field = format[0];
    format.remove_prefix(1);
    columns.push_back(std::move(column));
  }
}

Columns columns_by_name(const Words& items) {
  constexpr std::size_t kUsualWidth = 20;
  Columns columns;
  for (const std::string_view item : items) {
    const std::size_t colon = item.find(':');
    Column& column = columns.emplace_back();
    column.field = item.substr(0, colon);
    column.width = kUsualWidth;
    if (colon == std::string_view::npos) continue;
    std::string_view rest = item.substr(colon + 1);
    take_width(rest, column);
    column.suffix = rest;
  }
  return columns;
}

Columns accounting_columns(const Words& items) {
  Columns columns;
  for (const std::string& list : items) {
    for (const std::string_view item : split_blanks(list)) {
      const std::size_t mark = item.find('%');
      Column& column = columns.emplace_back();
      column.field = item.substr(0, mark);
      if (mark == std::string_view::npos) continue;
      std::string_view rest = item.substr(mark + 1);
      const bool left = rest.starts_with('-');
      rest.remove_prefix(left ? 1 : 0);
      take_width(rest, column);
      column.right = !left;
    }
  }
  return columns;
}

std::string format_line(const Columns& columns, const Words& cells, char cut_mark) {
  std::string line;
  for (std::size_t at = 0; at < columns.size(); ++at) {
    const Column& column = columns[at];
    std::string cell = cells[at];
    if (column.width > 0 && cell.size() > column.width) {
      cell.resize(column.width);
      if (cut_mark != '\0') cell.back() = cut_mark;
    }
    if (cell.size() < column.width)
      cell.insert(column.right ? 0 : cell.size(), column.width - cell.size(), ' ');
    line += cell + column.suffix;
  }
  return line + '\n';
}

bool is_named(const FieldName& field, const Column& column) {
  if (column.by_letter) return column.field[0] == field.letter;
  return std::ranges::any_of(split_blanks(field.names), [&](std::string_view name) {
    return same_letters(name, column.field);
  });
}

Columns chosen_columns(const Arguments& arguments, std::string_view otherwise) {
  if (arguments.latest({"--format", "--Format"}) != "--Format")
    return columns_by_letter(arguments.text("--format", otherwise));
  const std::string items = arguments.text("--Format");
  const std::vector<std::string_view> pieces = split(items, ',');
  return columns_by_name({pieces.begin(), pieces.end()});
}

std::string date_line() {
  const std::time_t now = std::time(nullptr);
  std::array<char, 32> text{};
  return ctime_r(&now, text.data());
}

}  // namespace psched::slurm_commands
