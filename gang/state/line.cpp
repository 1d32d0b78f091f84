#include "gang/state/line.h"

namespace psched::gang {

std::deque<Line::Entry>::const_iterator Line::from(std::uint64_t arrival) const {
  return std::ranges::lower_bound(entries_, arrival, {}, &Entry::arrival);
}

void Line::add(const Application& app) {
  const auto can_be_earmarked = [](const auto& pool) {
    return !pool->limits.empty() && use_of(pool->limits.front().resource) == Use::held;
  };
  Entry entry{.app = &app,
              .user = app.user,
              .job = app.job.get(),
              .sizes = app.is_bounded() || app.is_in_array() || app.posting.nested()
                           ? nullptr
                           : app.command_sizes.get(),
              .arrival = app.arrival,
              .predicted = app.predicted,
              .rank = app.rank(),
              .eligible = app.is_eligible(),
              .detached = app.detached,
              .special = app.posting.reservation || app.posting.nested() ||
                         app.request().gpu_count() > 0 ||
                         std::ranges::any_of(app.pools, can_be_earmarked)};
  if (entry.eligible) {
    entry.memory = app.shape->memory;
    entry.cpus = app.shape->cpus;
  }
  entries_.insert(from(app.arrival), entry);
  entries_.size() == 1 ? renew_least() : lower_least(entry);
}

void Line::remove(const Application& app) {
  entries_.erase(from(app.arrival));
  least_is_stale_ = true;
}

void Line::lower_least(const Entry& entry) const {
  if (least_.job != entry.job) least_.job = nullptr;
  if (least_.sizes != entry.sizes) least_.sizes = nullptr;
  least_.predicted.time = std::min(least_.predicted.time, entry.predicted.time);
  least_.memory = std::min(least_.memory, entry.memory);
  least_.cpus = std::min(least_.cpus, entry.cpus);
  least_.eligible |= entry.eligible;
  least_.detached &= entry.detached;
  least_.special |= entry.special;
  has_guess_ |= entry.predicted.basis == Prediction::Basis::guess;
}

void Line::renew_least() const {
  least_ = entries_.front();
  least_.app = nullptr;
  least_.predicted.basis = Prediction::Basis::time_limit;
  has_guess_ = least_is_stale_ = false;
  for (const Entry& entry : entries_) lower_least(entry);
}

}  // namespace psched::gang
