// Traces with a line of column names: sacct's output, and psched's history as CSV.
#include <algorithm>

#include "config/error.h"
#include "config/text.h"
#include "psched/sim/traces/formats.h"
#include "psched/sim/traces/heading.h"
#include "psched/sim/traces/job_list.h"

namespace psched::sim {
namespace {

// The one record that the readings of a line agree on. Those with a value in the wrong column
// mostly fail to parse.
std::optional<Record> agreed_record(const std::vector<Row>& interpretations) {
  if (interpretations.size() == 1) return record_of(interpretations.front());
  std::optional<Record> agreed;
  for (const Row& row : interpretations) {
    try {
      Record record = record_of(row);
      // A job can be replayed without these.
      record.job.program.clear();
      if (agreed && record.job.memory_per_cpu != agreed->job.memory_per_cpu)
        record.job.memory_per_cpu = agreed->job.memory_per_cpu = std::nullopt;
      if (agreed && record != *agreed) return std::nullopt;
      agreed = std::move(record);
    } catch (const Error&) {
      continue;
    }
  }
  return agreed;
}

// A row has a date and a time of day, or seconds since 1970, and more numbers besides.
bool looks_like_row(std::string_view line) {
  constexpr int kFewestDigits = 12;
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  return std::ranges::count_if(line, is_digit) >= kFewestDigits &&
         line.find("sacct ") == std::string_view::npos;
}

// Whether a heading follows the line with no row between, which makes the line a title.
bool is_title(std::string_view line, std::string_view text) {
  constexpr int kMostTitleLines = 5;
  int lines = 0;
  bool found = false;
  each_line(text.substr(line.data() - text.data()), "", [&](std::string_view next) {
    if (looks_like_row(next)) return false;
    const auto heading = Heading::in(next);
    found = heading && !heading->fault();
    return !found && ++lines <= kMostTitleLines;
  });
  return found && lines > 0;
}

class TableReader {
 public:
  void read(std::string_view line) {
    // Several runs of sacct may have been put into one file, each with its heading.
    if (auto fresh = Heading::in(line); fresh && !fresh->fault()) {
      heading_ = std::move(fresh);
      jobs_.begin_run();
    } else if (heading_ && !is_comment(line) && !heading_->take_rule(line)) {
      const std::vector<std::string> cells = heading_->cells(line);
      if (!std::ranges::all_of(cells, &std::string::empty)) read_row(*heading_, cells);
    }
  }

  Workload finish() && {
    Workload workload = std::move(jobs_).finish();
    if (ambiguous_ > 0) workload.skipped["its text holds the separator"] = ambiguous_;
    return workload;
  }

 private:
  // With sacct's own warnings, which a redirection of both streams puts among the rows.
  static bool is_comment(std::string_view line) {
    return trim(line).starts_with('#') || line.starts_with("sacct: ");
  }

  void read_row(const Heading& heading, const std::vector<std::string>& cells) {
    const std::vector<Row> interpretations = heading.interpretations(cells);
    if (std::ranges::all_of(interpretations, has_step_id)) {
      jobs_.add_step(id_of(interpretations.front()));
    } else if (auto record = agreed_record(interpretations)) {
      jobs_.add(std::move(*record));
    } else {
      ++ambiguous_;
    }
  }

  std::optional<Heading> heading_;
  std::optional<std::string_view> stray_;
  JobList jobs_;
  unsigned ambiguous_ = 0;
};

}  // namespace

Workload parse_table(std::string_view text, const std::string& name) {
  TableReader reader;
  each_line(text, name, [&](std::string_view line) {
    if (!is_title(line, text)) reader.read(line);
    return true;
  });
  return std::move(reader).finish();
}

}  // namespace psched::sim
