// The tables of squeue, sinfo and sacct, laid out as their format options say.
#pragma once

#include <array>
#include <functional>
#include <span>

#include "psched/slurm_commands/options.h"

namespace psched::slurm_commands {

struct FieldName {
  char letter = '\0';      // For -o.
  std::string_view names;  // For -O, and for sacct.
  std::string_view heading;
  int width = 0;  // sacct's default. Below zero it is aligned left.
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

// A cell that is cut to its width ends in `cut_mark`, if there is one.
std::string format_line(const Columns& columns, const Words& cells, char cut_mark = '\0');
bool is_named(const FieldName& field, const Column& column);

template <class Row>
class Table {
 public:
  // A column that is none of `fields` is left empty, with a warning.
  Table(Columns columns, std::span<const Field<Row>> fields, Arguments& arguments)
      : columns_(std::move(columns)) {
    for (const Column& column : columns_) {
      const Field<Row>* found = nullptr;
      for (const Field<Row>& field : fields) {
        if (found == nullptr && is_named(field.name, column)) found = &field;
      }
      fields_.push_back(found);
      if (found != nullptr || column.field.empty()) continue;
      arguments.warnings.push_back(fmt::format("psched has no field {}{}; it is left empty",
                                               column.by_letter ? "%" : "", column.field));
    }
  }

  Columns& columns() { return columns_; }
  const Field<Row>* field(std::size_t column) const { return fields_[column]; }

  Words headings() const {
    Words cells;
    for (std::size_t at = 0; at < fields_.size(); ++at)
      cells.emplace_back(fields_[at] != nullptr ? fields_[at]->name.heading : columns_[at].field);
    return cells;
  }

  Words cells(const Row& row) const {
    Words cells;
    for (const Field<Row>* field : fields_)
      cells.push_back(field != nullptr ? field->value(row) : "");
    return cells;
  }

 private:
  Columns columns_;
  std::vector<const Field<Row>*> fields_;
};

// From -o or -O, whichever came last.
Columns chosen_columns(const Arguments& arguments, std::string_view otherwise);
// The line that --long puts first.
std::string date_line();

}  // namespace psched::slurm_commands
