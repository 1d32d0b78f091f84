// Numbers out of the text of /proc and cgroup files. The kernel wrote it, so nothing here throws.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

#include "config/text.h"

namespace psched::kernel {

// The number that `text` starts with, or 0.
template <class Number = std::uint64_t>
Number leading_number(std::string_view text, int base = 10) {
  text = trim(text);
  Number value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value, base);
  return value;
}

// The rest of the line that starts with `key`, which includes its separator: "Uid:", "frozen ".
inline std::optional<std::string_view> keyed_line(std::string_view text, std::string_view key) {
  for (std::size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    if (at != 0 && text[at - 1] != '\n') continue;
    const std::string_view rest = text.substr(at + key.size());
    return rest.substr(0, rest.find('\n'));
  }
  return std::nullopt;
}

inline std::uint64_t keyed_number(std::string_view text, std::string_view key) {
  return leading_number(keyed_line(text, key).value_or(""));
}

}  // namespace psched::kernel
