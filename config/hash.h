// A hash whose values may be stored, or compared between releases.
#pragma once

#include <cstdint>
#include <string_view>

namespace psched {

// FNV-1a. Unlike std::hash it is the same in every build, so it may name files and cgroups.
constexpr std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

}  // namespace psched
