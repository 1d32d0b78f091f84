// Mutates a sequence of requests so that it mostly stays well formed. A random byte nearly always
// breaks the JSON, which ends the connection before any handler is reached.
#include <algorithm>
#include <array>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "config/text.h"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace {

using Lines = std::vector<std::string>;

constexpr std::array kNumbers{"0",     "1",  "2",          "3",          "4",
                              "9",     "15", "64",         "1000",       "65535",
                              "65536", "-1", "2147483647", "4294967295", "1000000000000000"};

Lines lines_of(const std::uint8_t* data, std::size_t size) {
  Lines lines;
  for (const auto line : psched::split({reinterpret_cast<const char*>(data), size}, '\n')) {
    if (!line.empty()) lines.emplace_back(line);
  }
  return lines;
}

std::size_t write_out(const Lines& lines, std::uint8_t* data, std::size_t most) {
  std::size_t size = 0;
  for (const std::string& line : lines) {
    if (size + line.size() >= most) break;
    size = std::ranges::copy(line + '\n', data + size).out - data;
  }
  return size;
}

// Changes the first number or truth value from `at` on, other than the version.
void change_value(std::string& line, std::size_t at, const char* number) {
  const std::size_t digit = line.find_first_of("0123456789", at);
  for (const auto& [from, to] : {std::pair("true", "false"), std::pair("false", "true")}) {
    if (const std::size_t found = line.find(from, at); found < digit) {
      line.replace(found, std::string_view(from).size(), to);
      return;
    }
  }
  if (digit == std::string::npos || digit <= line.find(',')) return;
  line.replace(digit, line.find_first_not_of("0123456789", digit) - digit, number);
}

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  Lines lines = lines_of(data, size);
  if (lines.empty() || random() % 8 == 0) return LLVMFuzzerMutate(data, size, most);
  const auto any_line = [&] {
    return lines.begin() + static_cast<std::ptrdiff_t>(random() % lines.size());
  };
  const auto line = any_line();
  switch (random() % 8) {
    case 0:
      std::iter_swap(line, any_line());
      break;
    case 1:
      lines.insert(any_line(), std::string(*line));
      break;
    case 2:
      lines.erase(line);
      break;
    case 3:
      line->front() = static_cast<char>('0' + random() % 4);
      break;
    default:
      change_value(*line, random() % line->size(), kNumbers.at(random() % kNumbers.size()));
  }
  return write_out(lines, data, most);
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* first, std::size_t first_size,
                                                 const std::uint8_t* second,
                                                 std::size_t second_size, std::uint8_t* out,
                                                 std::size_t most, unsigned seed) {
  std::minstd_rand random(seed);
  Lines lines = lines_of(first, first_size);
  for (const std::string& line : lines_of(second, second_size)) {
    const auto at = static_cast<std::ptrdiff_t>(random() % (lines.size() + 1));
    if (random() % 2 == 0) lines.insert(lines.begin() + at, line);
  }
  return write_out(lines, out, most);
}
// NOLINTEND(readability-identifier-naming)
