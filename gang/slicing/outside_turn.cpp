#include "gang/slicing/outside_turn.h"

#include <algorithm>
#include <cmath>

namespace psched::gang {
namespace {

// Of the time, what the outside processes' owners are due for them. One who has applications too
// spends half of their share on each kind.
double due_outside(const Shares& shares) {
  double due = 0;
  for (const auto& [uid, user] : shares.users()) {
    if (shares.outside_load().contains(uid)) due += user.load > 0 ? user.due / 2 : user.due;
  }
  return due;
}

}  // namespace

std::optional<OutsideTurn> plan_outside_turn(const State& state, const Timetable& timetable,
                                             const Shares& shares) {
  constexpr double kSteps = 100;
  constexpr double kLeastPart = 0.05;
  double wanted = 0;
  for (const auto& [uid, load] : shares.outside_load()) wanted += load;
  if (wanted <= state.cpus().idle().size()) return std::nullopt;

  std::vector<CpuSet> coupled(timetable.lanes.size());
  for (const Application* app : state.active()) {
    if (app->competes() && !app->independent)
      coupled.at(timetable.find(app->apid())->lane) |= app->cpus;
  }
  const auto widest = std::ranges::max_element(coupled, {}, &CpuSet::size);
  if (widest == coupled.end() || widest->empty()) return std::nullopt;

  // A few processes must not stop a wide gang for long.
  const double part = due_outside(shares) * std::min(1.0, wanted / widest->size());
  return OutsideTurn{
      .lane = static_cast<unsigned>(widest - coupled.begin()),
      .cpus = *widest,
      .part = std::clamp(std::round(part * kSteps) / kSteps, kLeastPart, 1 - kLeastPart)};
}

}  // namespace psched::gang
