// `psview --history --json`, whose records have the names of the CSV's columns.
#include <nlohmann/json.hpp>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "psched/sim/traces/formats.h"
#include "psched/sim/traces/job_list.h"

namespace psched::sim {
namespace {

std::string as_cell(const nlohmann::json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number_float()) return fmt::format("{}", value.get<double>());
  if (value.is_primitive()) return value.dump();
  std::string list;
  for (const nlohmann::json& item : value) {
    list += (list.empty() ? "" : ",") + (item.is_primitive() ? as_cell(item) : "?");
  }
  return list;
}

Record record_in(const nlohmann::json& object) {
  Row row;
  for (const auto& item : object.items()) row[lowered(item.key())] = as_cell(item.value());
  if (const auto fault = missing_column(row)) throw Error("{}", *fault);
  return record_of(row);
}

// Takes each record as it is parsed, and lets the parser keep nothing.
class HistoryReader {
 public:
  using Event = nlohmann::json::parse_event_t;

  bool take(int depth, Event event, const nlohmann::json& value) {
    constexpr int kRecordDepth = 2;
    constexpr int kDeepest = 32;
    if (depth > kDeepest) throw Error("it is nested more than {} deep, as no history is", kDeepest);
    if (depth == 1 && event == Event::key) in_history_ = value == "history";
    if (depth == 1 && event == Event::array_start && in_history_) found_ = true;
    if (depth != kRecordDepth || !in_history_) return depth == 0 || in_history_;
    if (event == Event::object_start) return true;
    ++records_;
    try {
      jobs_.add(record_in(value));
    } catch (const Error& error) {
      throw Error("record {}: {}", records_, error.what());
    }
    return false;
  }

  Workload finish() && {
    if (found_) return std::move(jobs_).finish();
    throw Error(
        "it has no \"history\" list; write the file with psview --history --json, or with {}",
        kGoodSacct);
  }

 private:
  JobList jobs_;
  unsigned records_ = 0;
  bool in_history_ = false;
  bool found_ = false;
};

}  // namespace

Workload parse_history_json(std::string_view text, const std::string& name) try {
  HistoryReader reader;
  std::ignore = nlohmann::json::parse(text, std::bind_front(&HistoryReader::take, &reader));
  return std::move(reader).finish();
} catch (const nlohmann::json::parse_error& error) {
  throw Error(
      "{}: the JSON is damaged or cut off at its byte {}; write it again with psview --history "
      "--json",
      name, error.byte);
} catch (const nlohmann::json::exception& error) {
  throw Error("{}: {}", name, excerpt(error.what()));
} catch (const Error& error) {
  throw Error("{}: {}", name, error.what());
}

}  // namespace psched::sim
