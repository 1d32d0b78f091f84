// Normalisation: how a mix of MSPs and SSPs counts against mppe and mppssp. SSPs fill mppssp first,
// and the rest are packed into MSPs:
//
//   MSPs + ceil(max(0, SSPs - mppssp) / SspsPerMsp) <= mppe
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "config/fields.h"
#include "limits/limits.h"

namespace psched::limits {

struct Processors {
  std::uint64_t msps = 0;
  std::uint64_t ssps = 0;

  friend Processors operator+(Processors left, Processors right) {
    return {left.msps + right.msps, left.ssps + right.ssps};
  }
  bool operator==(const Processors&) const = default;
};

// "2 MSPs and 1 SSP"
std::string describe(Processors count);

struct ProcessorLimit {
  std::optional<std::uint64_t> mppe;
  std::optional<std::uint64_t> mppssp;

  static ProcessorLimit of(const Limits& limits);

  // The same use as it counts against mppe (`msps`) and mppssp (`ssps`).
  Processors normalise(Processors use, unsigned ssps_per_msp) const;
  // Without mppe, only SSPs are limited. Without either, nothing is.
  bool allows(Processors use, unsigned ssps_per_msp) const;

  PSCHED_FIELDS(mppe, mppssp)
};

// "mppe=4,mppssp=16"
std::string describe(const ProcessorLimit& limit);

}  // namespace psched::limits
