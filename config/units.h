// The quantities and identifiers that every folder speaks in.
#pragma once

#include <fmt/format.h>

#include <chrono>
#include <cstdint>

namespace psched {

using Bytes = std::uint64_t;
inline constexpr Bytes kKiB = 1024;
inline constexpr Bytes kMiB = 1024 * kKiB;
inline constexpr Bytes kGiB = 1024 * kMiB;

using Duration = std::chrono::microseconds;
// Counted from boot, so it never steps and means the same to a restarted daemon.
using Time = std::chrono::time_point<std::chrono::steady_clock, Duration>;
using WallTime = std::chrono::sys_time<Duration>;

constexpr double to_seconds(Duration span) { return std::chrono::duration<double>(span).count(); }
constexpr Duration span_of(double seconds) {
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

using Cpu = unsigned;     // As Linux numbers them.
using Nid = unsigned;     // A unit of placement; see /Machine/NodeType.
using NumaId = unsigned;  // As Linux numbers them.
using UserId = std::uint32_t;

// An application's number, never reused.
enum class Apid : std::uint64_t {};
// A reservation's or a booking's number.
enum class ResId : std::uint64_t {};

constexpr std::uint64_t number(Apid apid) { return static_cast<std::uint64_t>(apid); }
constexpr std::uint64_t number(ResId id) { return static_cast<std::uint64_t>(id); }

// It takes no width. Pass number(id) for one.
struct IdFormatter {
  static constexpr auto parse(auto& context) { return context.begin(); }
  static auto format(auto id, auto& context) {
    return fmt::format_to(context.out(), "{}", number(id));
  }
};

}  // namespace psched

template <>
struct fmt::formatter<psched::Apid> : psched::IdFormatter {};
template <>
struct fmt::formatter<psched::ResId> : psched::IdFormatter {};
