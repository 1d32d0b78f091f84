#include "psched/sim/traces/formats.h"

#include <cmath>

#include "config/error.h"
#include "config/text.h"

namespace psched::sim {

void each_line(std::string_view text, const std::string& name,
               const std::function<bool(std::string_view line)>& read) {
  for (unsigned number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
    try {
      if (!trim(line).empty() && !read(line)) return;
    } catch (const Error& error) {
      throw Error("{}:{}: {}", name, number, error.what());
    }
  }
}

Duration from_seconds(double seconds) {
  constexpr double kMostSeconds = 1e10;
  if (std::abs(seconds) > kMostSeconds) {
    throw Error("{} seconds is centuries; times must be in seconds", seconds);
  }
  return span_of(seconds);
}

std::optional<Bytes> to_memory_per_cpu(double bytes) {
  if (bytes < 1 || bytes > 1024 * kGiB) return std::nullopt;
  return static_cast<Bytes>(bytes);
}

unsigned to_width(double cpus) {
  constexpr double kWiderThanAnyMachine = 1e9;
  return static_cast<unsigned>(std::lround(std::clamp(cpus, 0.0, kWiderThanAnyMachine)));
}

}  // namespace psched::sim
