// Just enough reflection to name a struct's fields and an enum's values once, and have the socket
// protocol, the status file and the stored state all follow.
#pragma once

#include <algorithm>
#include <array>
#include <boost/preprocessor/seq/for_each.hpp>
#include <boost/preprocessor/stringize.hpp>
#include <boost/preprocessor/variadic/to_seq.hpp>
#include <optional>
#include <string_view>

#define PSCHED_VISIT_FIELD(r, unused, field) visit(BOOST_PP_STRINGIZE(field), self.field);

// Inside a struct: lists the fields that are sent and stored. The names are the JSON keys, so a
// released field is never renamed.
#define PSCHED_FIELDS(...)                                                              \
  using Reflected = void;                                                               \
  static void each_field(auto& self, auto&& visit) {                                    \
    BOOST_PP_SEQ_FOR_EACH(PSCHED_VISIT_FIELD, ~, BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__)) \
  }

#define PSCHED_NAME_VALUE(r, unused, value) std::string_view{BOOST_PP_STRINGIZE(value)},

// Declares an enum class whose values are spelt, for people and on the wire, as they are here.
#define PSCHED_ENUM(Name, ...)                                                               \
  enum class Name : unsigned char { __VA_ARGS__ };                                           \
  constexpr auto names_of(Name) {                                                            \
    return std::array{                                                                       \
        BOOST_PP_SEQ_FOR_EACH(PSCHED_NAME_VALUE, ~, BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__))}; \
  }                                                                                          \
  static_assert(true)

namespace psched {

template <class T>
concept Record = requires {
  typename T::Reflected;
};

template <class T>
concept NamedEnum = requires(T value) {
  names_of(value);
};

template <NamedEnum E>
constexpr std::string_view name_of(E value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

template <NamedEnum E>
constexpr std::optional<E> enum_named(std::string_view name) {
  constexpr auto kNames = names_of(E{});
  const auto found = std::find(kNames.begin(), kNames.end(), name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<E>(found - kNames.begin());
}

}  // namespace psched
