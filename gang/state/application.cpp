#include "gang/state/application.h"

#include <cmath>

#include "config/error.h"
#include "gang/state/memory_ledger.h"

namespace psched::gang {

double priority_factor(const Application& app) {
  // Beyond this, a priority orders the posted list but takes no more time from the others.
  constexpr int kStrongest = 3;
  constexpr double kOverdueFactor = 4;
  return std::ldexp(app.standing.overdue ? kOverdueFactor : 1,
                    std::clamp(app.request().priority, -kStrongest, kStrongest));
}

void check_can_move(const Application& app) {
  if (app.moving()) throw Error("application {} is moving already; wait until it has", app.apid());
  if (!app.malleable.offered.empty()) {
    throw Error("application {} is changing its width; try again when it has", app.apid());
  }
}

void check_is_malleable(const Application& app) {
  if (app.request().least_pes > 0) return;
  throw Error("application {} has a fixed width; only one started with a range of PEs can resize",
              app.apid());
}

Bytes bytes_to_move(const Application& app, const Places& to) {
  Bytes leaving = 0;
  for (std::size_t pe = 0; pe < to.size(); ++pe) {
    leaving += to[pe].numa != app.places[pe].numa ? 1 : 0;
  }
  const Bytes total = total_of(app.measured_memory.value_or(app.expected_memory));
  return leaving * (total / app.places.size());
}

}  // namespace psched::gang
