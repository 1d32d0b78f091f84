// The entry point of every fuzz target. Each defines exercise(), which may throw Error for bad
// input. Any other exception, and any broken promise, is a finding.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "config/error.h"
#include "config/text.h"

namespace psched::fuzz {

void exercise(std::string_view input);

inline void require(bool holds, std::string_view promise) {
  if (holds) return;
  fmt::print(stderr, "broken promise: {}\n", printable(promise));
  std::abort();
}

// For a step that has to take whatever the step before it took.
auto without_error(auto step) {
  try {
    return step();
  } catch (const Error& error) {
    require(false, error.what());
    throw;
  }
}

}  // namespace psched::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    psched::fuzz::exercise({reinterpret_cast<const char*>(data), size});
  } catch (const psched::Error& error) {
    psched::fuzz::require(*error.what() != '\0', "an error says what is wrong");
  }
  return 0;
}
