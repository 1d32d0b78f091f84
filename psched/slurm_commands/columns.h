// The commands' tables, laid out as their format options say.
#pragma once

#include <array>
#include <span>

#include "psched/slurm_commands/options.h"

namespace psched::slurm_commands {

struct FieldName {
  char letter = '\0';        // For -o.
  std::string_view names;    // For -O, and for the accounting commands.
  std::string_view heading;  // If it is empty, the name that was asked for.
  int width = 0;             // The accounting commands' default. Below zero it is aligned left.
};

template <class Row>
struct Field {
  FieldName name;
  std::string (*value)(const Row& row);
};

struct Column {
  std::string field;  // As it was typed; empty for text alone.
  bool by_letter = false;
  std::size_t width = 0;  // Zero for as wide as each value.
  bool right = false;
  std::string suffix;
};

using Columns = std::vector<Column>;

// "%.18i %9P|%j"
Columns columns_by_letter(std::string_view format);
// "jobid", "name:.8", "state:|"
Columns columns_by_name(const Words& items);
// sacct's "jobid", "name%30", "state%-12"
Columns accounting_columns(const Words& items);
// From -o or -O, whichever came last.
Columns chosen_columns(const Arguments& arguments, std::string_view otherwise);

// A table's columns, and which field each shows.
class Layout {
 public:
  // A column that is none of `fields` is left empty, with a warning.
  Layout(Columns columns, const std::vector<FieldName>& fields, Arguments& arguments);

  // As sacct, sstat and sacctmgr have it: with a rule under the headings, or as -p and -P say.
  void use_accounting_style(const Arguments& arguments);
  std::string headings() const;

 protected:
  std::string line(const Words& cells) const;
  const std::vector<std::optional<std::size_t>>& shown() const { return shown_; }

 private:
  Columns columns_;
  std::vector<std::optional<std::size_t>> shown_;
  Words headings_;
  std::vector<int> usual_widths_;
  bool is_ruled_ = false;
};

template <class Row>
class Table : public Layout {
 public:
  Table(Columns columns, std::span<const Field<Row>> fields, Arguments& arguments)
      : Layout(std::move(columns), names_of(fields), arguments), fields_(fields) {}

  std::string line(const Row& row) const {
    Words cells;
    for (const auto& field : shown()) cells.push_back(field ? fields_[*field].value(row) : "");
    return Layout::line(cells);
  }

  static std::vector<FieldName> names_of(std::span<const Field<Row>> fields) {
    std::vector<FieldName> names;
    for (const Field<Row>& field : fields) names.push_back(field.name);
    return names;
  }

 private:
  std::span<const Field<Row>> fields_;
};

// For --helpformat.
std::string list_fields(const std::vector<FieldName>& fields);
// The line that --long puts first.
std::string date_line();

}  // namespace psched::slurm_commands
