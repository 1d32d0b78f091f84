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

std::shared_ptr<SizeHistory> SizeHistories::find(const Kind& kind) const {
  const auto found = by_kind_.find(kind);
  return found == by_kind_.end() ? nullptr : found->second;
}

std::shared_ptr<SizeHistory> SizeHistories::find_or_add(const Kind& kind) {
  constexpr std::size_t kMostUnused = 1024;
  if (auto known = find(kind)) return known;
  if (by_kind_.size() >= prune_at_ + kMostUnused) {
    std::erase_if(by_kind_, [](const auto& entry) { return entry.second.use_count() == 1; });
    prune_at_ = 2 * by_kind_.size();
  }
  return by_kind_[kind] = std::make_shared<SizeHistory>();
}

}  // namespace psched::gang
