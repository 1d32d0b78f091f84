#include "psched/daemon/slicing/switch_costs.h"

#include <algorithm>
#include <vector>

namespace psched::daemon {

// The median, so that one switch that met a stall does not lengthen every slice.
std::optional<Duration> SwitchCosts::add(Apid apid, Duration cost) {
  constexpr std::size_t kKept = 9;
  constexpr std::size_t kFewest = 2;
  History& history = gangs_[apid];
  history.recent.push_back(cost);
  if (history.recent.size() > kKept) history.recent.pop_front();
  if (history.recent.size() < kFewest) return std::nullopt;

  std::vector<Duration> sorted(history.recent.begin(), history.recent.end());
  std::ranges::sort(sorted);
  const Duration median = sorted[(sorted.size() - 1) / 2];
  if (history.reported && std::chrono::abs(median - *history.reported) <= *history.reported / 4) {
    return std::nullopt;
  }
  return history.reported = median;
}

}  // namespace psched::daemon
