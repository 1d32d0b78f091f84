#include "config/option_help.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "config/text.h"

namespace psched {

std::string option_help(std::string_view names, std::string_view value, std::string_view meaning) {
  constexpr std::size_t kMargin = 30;
  constexpr std::size_t kWidth = 80;
  std::string line = " ";
  for (const std::string_view name : split_blanks(names)) line += fmt::format(" {},", name);
  line.pop_back();
  if (!value.empty()) line += fmt::format(" {}", value);

  std::string text;
  if (line.size() + 2 > kMargin) text = std::exchange(line, "") + '\n';
  for (const std::string_view word : split_blanks(meaning)) {
    if (line.size() + 1 + word.size() > kWidth) text += std::exchange(line, "") + '\n';
    line.resize(std::max(line.size() + 1, kMargin), ' ');
    line += word;
  }
  return text + line + '\n';
}

}  // namespace psched
