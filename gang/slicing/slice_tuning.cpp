#include "gang/slicing/slice_tuning.h"

#include <algorithm>

namespace psched::gang {

std::optional<Duration> tuned_slice(const PartyList& parties) {
  // Switches take a hundredth of the time.
  constexpr int kTurnPerSwitch = 100;
  // Refilling the caches costs time too, which no measurement of a switch shows.
  constexpr Duration kShortest = std::chrono::milliseconds(20);
  constexpr Duration kLongest = std::chrono::seconds(2);

  Duration total{};
  int measured = 0;
  for (const Party& party : parties) {
    std::optional<Duration> dearest;
    for (const Application* app : party.residents()) {
      if (app->posting.spanning_job) return std::nullopt;
      dearest = std::max(dearest, app->switch_cost);
    }
    total += dearest.value_or(Duration{});
    measured += dearest ? 1 : 0;
  }
  if (measured == 0) return std::nullopt;
  const Duration slice =
      std::chrono::ceil<std::chrono::milliseconds>(kTurnPerSwitch * total / measured);
  return std::clamp(slice, kShortest, kLongest);
}

}  // namespace psched::gang
