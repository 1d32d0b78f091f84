// A step's --time. The daemon times only applications, so a step's aprun does it. That is frozen
// with the step, and takes a long gap between two looks for time outside its slices.
#pragma once

#include <algorithm>
#include <csignal>
#include <optional>
#include <utility>

#include "kernel_iface/clock.h"
#include "psched/launch/common/poller.h"

namespace psched::launch {

class StepClock {
 public:
  StepClock(Duration limit, Duration grace) : left_(limit), grace_(grace) {}

  void watch(Poller& poller) const {
    if (next_signal_ != 0) poller.wake_within(kTick);
  }

  bool has_run_out() const { return next_signal_ != SIGTERM; }

  // The signal that is due now, if any: SIGTERM, and after the time of grace SIGKILL.
  std::optional<int> advance() {
    const Time now = kernel::now();
    left_ -= std::min<Duration>(now - std::exchange(last_look_, now), 2 * kTick);
    if (left_ > Duration::zero() || next_signal_ == 0) return std::nullopt;
    left_ = grace_;
    return std::exchange(next_signal_, next_signal_ == SIGTERM ? SIGKILL : 0);
  }

 private:
  static constexpr Duration kTick = std::chrono::milliseconds(10);

  Duration left_;
  Duration grace_;
  int next_signal_ = SIGTERM;
  Time last_look_ = kernel::now();
};

}  // namespace psched::launch
