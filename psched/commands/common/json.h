// What the commands' JSON writers share. Scripts depend on the keys, so one that has been released
// is never renamed. docs/commands.md lists them.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace psched::commands {

inline constexpr int kJsonSchema = 1;

using Json = nlohmann::ordered_json;

inline std::string dumped(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

template <class Range, class Convert = std::identity>
Json array_of(const Range& range, Convert convert = {}) {
  Json array = Json::array();
  for (const auto& item : range) array.push_back(convert(item));
  return array;
}

template <class T, class Convert = std::identity>
Json or_null(const std::optional<T>& value, Convert convert = {}) {
  return value ? Json(convert(*value)) : Json();
}

}  // namespace psched::commands
