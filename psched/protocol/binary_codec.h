// Any reflected value as bytes, and back, for readers on the same machine. It is far
// faster to read than JSON, and in return both ends must agree on the layout: see layout_of().
#pragma once

#include <bit>
#include <cstring>
#include <string>
#include <type_traits>

#include "config/error.h"
#include "psched/protocol/shapes.h"

namespace psched::protocol {

template <class T>
concept Scalar = std::is_arithmetic_v<T> || std::is_enum_v<T> || kIsA<T, std::chrono::duration> ||
    kIsA<T, std::chrono::time_point>;

template <class T>
void pack(const T& value, std::string& out) {
  if constexpr (Record<T>) {
    T::each_field(value, [&](const char* /*name*/, const auto& field) { pack(field, out); });
  } else if constexpr (Scalar<T>) {
    const auto bytes = std::bit_cast<std::array<char, sizeof value>>(value);
    out.append(bytes.data(), bytes.size());
  } else if constexpr (kIsA<T, std::optional>) {
    pack(value.has_value(), out);
    if (value) pack(*value, out);
  } else if constexpr (kIsA<T, std::pair>) {
    pack(value.first, out);
    pack(value.second, out);
  } else if constexpr (std::is_same_v<T, std::string>) {
    pack(static_cast<std::uint32_t>(value.size()), out);
    out += value;
  } else {
    if constexpr (!kIsArray<T>) pack(static_cast<std::uint32_t>(value.size()), out);
    for (const auto& element : value) pack(element, out);
  }
}

class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  // `value` is as its default constructor left it.
  template <class T>
  void unpack(T& value) {
    if constexpr (Record<T>) {
      T::each_field(value, [&](const char* /*name*/, auto& field) { unpack(field); });
    } else if constexpr (std::is_same_v<T, bool>) {
      value = next<std::uint8_t>() != 0;
    } else if constexpr (Scalar<T>) {
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
    } else if constexpr (kIsA<T, std::optional>) {
      value.reset();
      if (next<std::uint8_t>() != 0) unpack(value.emplace());
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = take(count());
    } else if constexpr (kIsA<T, IdSet>) {
      for (auto left = count(); left > 0; --left) value.insert(std::min(next<unsigned>(), kMaxId));
    } else if constexpr (kIsA<T, std::map>) {
      for (auto left = count(); left > 0; --left) unpack(value[next<typename T::key_type>()]);
    } else {
      if constexpr (!kIsArray<T>) value.resize(count());
      for (auto& element : value) unpack(element);
    }
  }

 private:
  template <class T>
  T next() {
    T value{};
    unpack(value);
    return value;
  }
  // Every element takes a byte at least, which bounds what damage can make us allocate.
  std::size_t count() { return require(next<std::uint32_t>()); }
  std::size_t require(std::size_t size) const {
    if (size > rest_.size()) throw Error("the status file is damaged; restart the daemon");
    return size;
  }
  std::string_view take(std::size_t size) {
    const std::string_view taken = rest_.substr(0, require(size));
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view rest_;
};

// Spells out T's fields and their sizes, so that a change to any of them is a new version without
// anyone having to remember it.
template <class T>
std::string layout_of() {
  if constexpr (Record<T>) {
    std::string layout = "{";
    const T value{};
    T::each_field(value, [&]<class Field>(const char* name, const Field& /*field*/) {
      layout += name;
      layout += layout_of<Field>();
    });
    return layout + "}";
  } else if constexpr (Scalar<T>) {
    return std::to_string(sizeof(T));
  } else if constexpr (kIsA<T, std::pair>) {
    return layout_of<std::remove_const_t<typename T::first_type>>() +
           layout_of<typename T::second_type>();
  } else if constexpr (kIsA<T, IdSet>) {
    return "#";
  } else {
    return (kIsA<T, std::optional> ? '?' : '*') + layout_of<typename T::value_type>();
  }
}

}  // namespace psched::protocol
