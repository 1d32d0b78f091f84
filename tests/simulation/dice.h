// The only source of chance in a simulation, so that a seed decides all of it.
#pragma once

#include <algorithm>
#include <bit>
#include <initializer_list>
#include <iterator>
#include <random>

#include "config/units.h"

namespace psched::daemon::simulation {

// It uses none of the standard distributions, whose results differ between libraries.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  unsigned below(std::size_t count) { return static_cast<unsigned>(engine_() % count); }
  unsigned between(unsigned least, unsigned most) { return least + below(most - least + 1); }
  bool one_in(unsigned count) { return below(count) == 0; }
  const auto& pick(const auto& choices) {
    return *std::next(choices.begin(), below(choices.size()));
  }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return pick(choices);
  }
  // Each order of magnitude is as likely as the next, so both narrow and wide windows are hit.
  Duration up_to(Duration most) {
    const auto width = std::bit_width(static_cast<std::uint64_t>(most.count()));
    const std::size_t bound = std::size_t{2} << below(width);
    return std::min(Duration(below(bound)), most);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace psched::daemon::simulation
