// Any reflected value as JSON, and back. A missing field keeps its default and an unknown one is
// passed over, so records stay readable as they grow. Times are in microseconds, and a string
// may hold any bytes.
#pragma once

#include <nlohmann/json.hpp>
#include <utility>

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"
#include "psched/protocol/shapes.h"

namespace psched::protocol {

using Json = nlohmann::json;

// Throws Error for anything but an object of modest depth, with at most so many values in all.
Json parse_object(std::string_view text, std::size_t most_values = SIZE_MAX);
// On one line.
std::string dump(const Json& json);

// The few operations on Json that the templates need, compiled once.
const Json* find_member(const Json& object, const char* name);
void add_member(Json& object, const char* name, Json&& value);
void expect(bool holds, const char* wanted);

template <class T>
Json to_json_value(const T& value) {
  if constexpr (Record<T>) {
    Json object = Json::object();
    T::each_field(value, [&](const char* name, const auto& field) {
      add_member(object, name, to_json_value(field));
    });
    return object;
  } else if constexpr (NamedEnum<T>) {
    return std::string(name_of(value));
  } else if constexpr (std::is_enum_v<T>) {
    return number(value);
  } else if constexpr (kIsA<T, std::optional>) {
    return value ? to_json_value(*value) : Json();
  } else if constexpr (kIsA<T, std::chrono::duration>) {
    return value.count();
  } else if constexpr (kIsA<T, std::chrono::time_point>) {
    return value.time_since_epoch().count();
  } else if constexpr (kIsA<T, IdSet>) {
    return format_ids(value);
  } else if constexpr (kIsA<T, std::vector> || kIsArray<T> || kIsA<T, std::map>) {
    Json array = Json::array();
    for (const auto& element : value) array.push_back(to_json_value(element));
    return array;
  } else if constexpr (kIsA<T, std::pair>) {
    return Json::array({to_json_value(value.first), to_json_value(value.second)});
  } else if constexpr (std::is_same_v<T, std::string>) {
    return bytes_to_utf8(value);
  } else {
    return value;
  }
}

template <class T>
T integer_from(const Json& json) {
  expect(json.is_number_unsigned()
             ? std::in_range<T>(json.get<std::uint64_t>())
             : json.is_number_integer() && std::in_range<T>(json.get<std::int64_t>()),
         "a whole number in range");
  return json.get<T>();
}

// Reads the values of one message or record.
class Decoder {
 public:
  struct Options {
    // Over all its sets of CPUs and nodes: seven characters can name one that takes 8 KB.
    std::uint64_t most_id_span = UINT64_MAX;
    // An enum's value that a later release has added then reads as its first.
    bool allow_unknown_names = false;
  };

  explicit Decoder(Options options) : options_(options) {}

  bool met_unknown_name() const { return met_unknown_name_; }

  // Throws Error for a value of the wrong type or out of its type's range.
  template <class T>
  T read(const Json& json) {
    if constexpr (Record<T>) {
      expect(json.is_object(), "an object");
      T value{};
      T::each_field(value, [&]<class Field>(const char* name, Field& field) {
        if (const Json* member = find_member(json, name)) field = this->read<Field>(*member);
      });
      return value;
    } else if constexpr (NamedEnum<T>) {
      const auto value = enum_named<T>(read<std::string>(json));
      expect(value || options_.allow_unknown_names, "a known name");
      met_unknown_name_ |= !value;
      return value.value_or(T{});
    } else if constexpr (std::is_enum_v<T>) {
      return T{integer_from<std::underlying_type_t<T>>(json)};
    } else if constexpr (kIsA<T, std::optional>) {
      return json.is_null() ? T() : read<typename T::value_type>(json);
    } else if constexpr (kIsA<T, std::chrono::duration>) {
      // Sums of a few stay far from overflowing, even in nanoseconds.
      constexpr std::int64_t kTwoCenturies = std::int64_t{200} * 366 * 86'400 * 1'000'000;
      const auto count = integer_from<std::int64_t>(json);
      expect(count >= -kTwoCenturies && count <= kTwoCenturies, "a time within two centuries");
      return T(count);
    } else if constexpr (kIsA<T, std::chrono::time_point>) {
      return T(read<typename T::duration>(json));
    } else if constexpr (kIsA<T, IdSet>) {
      T ids = parse_ids<T>(read<std::string>(json));
      id_span_ += ids.span();
      expect(id_span_ <= options_.most_id_span, "fewer or narrower lists of CPUs and nodes");
      return ids;
    } else if constexpr (kIsA<T, std::vector> || kIsArray<T> || kIsA<T, std::map>) {
      return read_container<T>(json);
    } else if constexpr (std::is_same_v<T, bool>) {
      expect(json.is_boolean(), "true or false");
      return json.get<bool>();
    } else if constexpr (std::is_integral_v<T>) {
      return integer_from<T>(json);
    } else if constexpr (std::is_floating_point_v<T>) {
      expect(json.is_number(), "a number");
      return json.get<T>();
    } else {
      expect(json.is_string(), "a string");
      return utf8_to_bytes(json.get_ref<const std::string&>());
    }
  }

 private:
  template <class T>
  T read_container(const Json& json) {
    expect(json.is_array(), "an array");
    T values{};
    for (std::size_t at = 0; at < json.size(); ++at) {
      const Json& element = json[at];
      if constexpr (kIsA<T, std::map>) {
        expect(element.is_array() && element.size() == 2, "a key and a value");
        values.emplace(read<typename T::key_type>(element[0]),
                       read<typename T::mapped_type>(element[1]));
      } else if constexpr (kIsArray<T>) {
        expect(at < values.size(), "a shorter array");
        values.at(at) = read<typename T::value_type>(element);
      } else {
        values.push_back(read<typename T::value_type>(element));
      }
    }
    return values;
  }

  Options options_;
  std::uint64_t id_span_ = 0;
  bool met_unknown_name_ = false;
};

template <Record T>
std::string to_json_text(const T& value) {
  return dump(to_json_value(value));
}

template <Record T>
T from_json_text(std::string_view text) {
  return Decoder({}).read<T>(parse_object(text));
}

}  // namespace psched::protocol
