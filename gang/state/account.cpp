#include "gang/state/account.h"

#include <algorithm>
#include <cmath>

namespace psched::gang {

double left_after(Duration age, Duration half_life) {
  if (half_life == Duration::zero()) return 0;
  return std::exp2(-std::max(0.0, to_seconds(age)) / to_seconds(half_life));
}

void RunHistory::Mean::add(Duration run) {
  // With fewer, one odd run misleads the queue about the next jobs.
  constexpr int kRunsRemembered = 5;
  runs = std::min(runs + 1, kRunsRemembered);
  time += (run - time) / runs;
}

bool RunHistory::add(const std::string& program, unsigned width, Duration time) {
  constexpr std::size_t kMostPrograms = 1024;
  if (by_program_.size() == kMostPrograms) by_program_.clear();
  Mean& same = by_program_[{program, width}];
  same.add(time);
  by_width_[width].add(time);
  any_.add(time);
  return same.runs == 1;
}

Prediction RunHistory::predict(const std::string& program, unsigned width) const {
  constexpr Duration kFirstGuess = std::chrono::minutes(10);
  if (const auto same = by_program_.find({program, width}); same != by_program_.end())
    return {same->second.time, Prediction::Basis::same_program};
  if (const auto alike = by_width_.find(width); alike != by_width_.end())
    return {alike->second.time};
  return {any_.runs > 0 ? any_.time : kFirstGuess};
}

}  // namespace psched::gang
