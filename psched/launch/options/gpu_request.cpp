#include "psched/launch/options/gpu_request.h"

#include "config/error.h"
#include "config/spelling.h"
#include "config/text.h"

namespace psched::launch {

gang::GpuRequest parse_gpus(std::string_view text) {
  constexpr std::int64_t kMost = 1024;
  text = trim(text);
  const std::size_t colon = text.rfind(':');
  const bool is_number = text.find_first_not_of("+-.0123456789") == std::string_view::npos;
  if (colon == std::string_view::npos && !is_number) return {.type = std::string(text)};
  const std::string_view type = is_number ? "" : trim(text.substr(0, colon));
  const std::string_view count = is_number ? text : text.substr(colon + 1);
  if (count.find('.') != std::string_view::npos)
    throw Error("'{}' is not a whole number; aprun's --gpu-mem gives a part of a GPU",
                excerpt(count));
  return {static_cast<unsigned>(parse_integer(count, 0, kMost)), std::string(type)};
}

std::string format_gpus(const gang::GpuRequest& request) {
  return fmt::format("{}{}{}", request.type, request.type.empty() ? "" : ":", request.count);
}

}  // namespace psched::launch
