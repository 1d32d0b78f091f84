// The memory that is counted for an application, and where the figure comes from.
#pragma once

#include <array>
#include <string_view>

#include "config/fields.h"
#include "config/units.h"

namespace psched::gang {

// `claim` is -m, `image` its checkpoint, and `measurement` its own size.
PSCHED_ENUM(ChargeSource, guess, claim, siblings, earlier_runs, image, measurement);

struct Charge {
  Bytes bytes = 0;
  ChargeSource source = ChargeSource::guess;

  bool operator==(const Charge&) const = default;
  PSCHED_FIELDS(bytes, source)
};

// As in "charged 4 GB by its siblings' peak".
constexpr std::string_view describe(ChargeSource source) {
  constexpr std::array<std::string_view, names_of(ChargeSource{}).size()> kPhrases{
      "a guess", "-m", "its siblings' peak", "its earlier runs", "its checkpoint", "its own size"};
  return kPhrases.at(static_cast<std::size_t>(source));
}

}  // namespace psched::gang
