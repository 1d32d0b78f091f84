#include "psched/daemon/slicing/gang.h"

#include <algorithm>
#include <mutex>

namespace psched::daemon {

gang::Mode Gang::mode() const {
  const std::scoped_lock lock(mutex_);
  return clocks_.mode;
}

Gang::Clocks Gang::clocks(Time now) const {
  const std::scoped_lock lock(mutex_);
  return clocks_at(now);
}

void Gang::set_mode(gang::Mode mode, Time now) {
  const std::scoped_lock lock(mutex_);
  bring_up_to(now);
  clocks_.freezes += mode == gang::Mode::frozen && clocks_.mode != mode ? 1 : 0;
  clocks_.mode = mode;
}

void Gang::set_pace(std::optional<double> pace, Time now) {
  const std::scoped_lock lock(mutex_);
  bring_up_to(now);
  pace_ = pace;
}

void Gang::brake() {
  if (mode() == gang::Mode::frozen) return;
  team_->freezer().freeze_sparing_core_dumps();
  braked_ = true;
}

void Gang::release_brake() {
  if (braked_.exchange(false) && mode() != gang::Mode::frozen) team_->freezer().thaw();
}

// Another thread may have read the time after ours did, and got here first.
Gang::Clocks Gang::clocks_at(Time now) const {
  Clocks clocks = clocks_;
  if (clocks.mode == gang::Mode::frozen || now <= read_at_) return clocks;
  const double pace = pace_.value_or(clocks.mode == gang::Mode::running ? 1 : 0);
  clocks.thawed += now - read_at_;
  clocks.in_slices += std::chrono::round<Duration>((now - read_at_) * pace);
  return clocks;
}

void Gang::bring_up_to(Time now) {
  clocks_ = clocks_at(now);
  read_at_ = std::max(read_at_, now);
}

}  // namespace psched::daemon
