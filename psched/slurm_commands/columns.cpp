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

struct Match {
  std::size_t field = 0;
  std::string_view name;
};

// A name may be cut short, and then stands for the first in the alphabet that begins so.
std::optional<Match> match(const Column& column, const std::vector<FieldName>& fields) {
  std::optional<Match> best;
  for (std::size_t at = 0; at < fields.size() && !column.field.empty(); ++at) {
    if (column.by_letter && column.field[0] == fields[at].letter) return Match{at};
    for (const std::string_view name : split_blanks(column.by_letter ? "" : fields[at].names)) {
      if (same_letters(name.substr(0, column.field.size()), column.field) &&
          (!best || lowered(name) < lowered(best->name))) {
        best = {at, name};
      }
    }
  }
  return best;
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
    if (item.empty()) continue;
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

Layout::Layout(Columns columns, const std::vector<FieldName>& fields, Arguments& arguments)
    : columns_(std::move(columns)) {
  constexpr int kWidthOfUnknown = 10;
  for (const Column& column : columns_) {
    const std::optional<Match> found = match(column, fields);
    const FieldName field =
        found ? fields[found->field] : FieldName{0, "", column.field, kWidthOfUnknown};
    shown_.push_back(found ? std::optional(found->field) : std::nullopt);
    headings_.emplace_back(found && field.heading.empty() ? found->name : field.heading);
    usual_widths_.push_back(field.width);
    if (found || column.field.empty()) continue;
    arguments.warnings.push_back(fmt::format("psched has no field {}{}; it is left empty",
                                             column.by_letter ? "%" : "", column.field));
  }
}

void Layout::use_accounting_style(const Arguments& arguments) {
  const std::string_view style = arguments.latest({"--parsable", "--parsable2"});
  is_ruled_ = style.empty();
  for (std::size_t at = 0; at < columns_.size(); ++at) {
    Column& column = columns_[at];
    column.suffix = is_ruled_ ? " " : arguments.text("--delimiter", "|");
    if (!is_ruled_) {
      column.width = 0;
    } else if (column.width == 0) {
      column.width = std::abs(usual_widths_[at]);
      column.right = usual_widths_[at] > 0;
    }
  }
  if (style == "--parsable2" && !columns_.empty()) columns_.back().suffix.clear();
}

std::string Layout::headings() const {
  if (!is_ruled_) return line(headings_);
  Words cut = headings_;
  std::string rule;
  for (std::size_t at = 0; at < columns_.size(); ++at) {
    cut[at] = cut[at].substr(0, columns_[at].width);
    rule += std::string(columns_[at].width, '-') + ' ';
  }
  return line(cut) + rule + '\n';
}

std::string Layout::line(const Words& cells) const {
  std::string line;
  for (std::size_t at = 0; at < columns_.size(); ++at) {
    const Column& column = columns_[at];
    std::string cell = cells[at];
    if (column.width > 0 && cell.size() > column.width) {
      cell.resize(column.width);
      if (is_ruled_) cell.back() = '+';
    }
    if (cell.size() < column.width)
      cell.insert(column.right ? 0 : cell.size(), column.width - cell.size(), ' ');
    line += cell + column.suffix;
  }
  return line + '\n';
}

std::string list_fields(const std::vector<FieldName>& fields) {
  constexpr std::size_t kPerLine = 4;
  std::vector<std::string_view> names;
  for (const FieldName& field : fields)
    std::ranges::copy(split_blanks(field.names), std::back_inserter(names));
  std::ranges::sort(names, {}, lowered);
  std::string text;
  for (std::size_t at = 0; at < names.size(); ++at)
    text += fmt::format("{:19}{}", names[at],
                        (at + 1) % kPerLine == 0 || at + 1 == names.size() ? '\n' : ' ');
  return text;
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
