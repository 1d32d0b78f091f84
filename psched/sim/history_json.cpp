// `psview --history --json`, whose records have the names of the CSV's columns.
#include <nlohmann/json.hpp>

#include "config/error.h"
#include "config/text.h"
#include "psched/sim/formats.h"
#include "psched/sim/records.h"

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

nlohmann::json history_in(std::string_view text, const std::string& name) {
  try {
    nlohmann::json document = nlohmann::json::parse(text);
    if (document["history"].is_array()) return std::move(document["history"]);
  } catch (const nlohmann::json::exception& error) {
    throw Error("{}: {}", name, printable(error.what()));
  }
  throw Error("{} has no \"history\" list; write it with psview --history --json", name);
}

}  // namespace

Workload parse_history_json(std::string_view text, const std::string& name) {
  Workload workload;
  unsigned number = 0;
  for (const nlohmann::json& record : history_in(text, name)) {
    ++number;
    Row row;
    for (const auto& item : record.items()) row[lowered(item.key())] = as_cell(item.value());
    try {
      check_columns(row);
      add_row(row, workload);
    } catch (const Error& error) {
      throw Error("{}: record {}: {}", name, number, error.what());
    }
  }
  return workload;
}

}  // namespace psched::sim
