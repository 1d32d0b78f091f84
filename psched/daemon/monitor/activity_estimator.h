// Works out from samples of a gang's threads how it uses its CPUs. It has no clock and reads
// nothing.
//
// A thread that blocks when it has to wait leaves its CPU to others, and loses little by sharing
// it. One that spins instead wastes the CPU for as long as its partner has none. Spinning looks
// like work from outside, so a gang counts as coupled when it could be spinning: two of its threads
// share memory, and both go on for long without blocking.
//
// If they block now and then, the two can be told apart. The CPU time between blocks stays the same
// for threads that only work, and grows for spinning ones once they no longer run together.
#pragma once

#include <cstddef>

#include "config/units.h"
#include "gang/api/activity.h"

namespace psched::daemon {

// Of the threads that are followed, since the last sample.
struct ThreadSample {
  static constexpr unsigned kMostThreads = 16;

  Duration ran{};
  Duration queued{};
  unsigned runnable = 0;
  unsigned unblocked = 0;  // Runnable throughout.
  // The most CPU time that two threads with memory in common have both had since they last blocked.
  Duration joint_stretch{};
  std::size_t threads = 0;  // All the gang's.
};

class ActivityEstimator {
 public:
  static constexpr Duration kShortestSpin = std::chrono::milliseconds(8);
  static constexpr Duration kShortestSaturation = std::chrono::milliseconds(30);

  // `thawed` and `cpu_time` are the gang's since the last sample, and `width` counts its CPUs.
  void add(const ThreadSample& sample, Duration thawed, Duration cpu_time, unsigned width);

  // As under --gang yes. It may then be busy without being found coupled.
  void set_takes_turns(bool takes_turns) { takes_turns_ = takes_turns; }

  // It changes only when the change matters.
  const gang::Activity& activity() const { return activity_; }
  // From 0 to 1: how fast it gets on while it is thawed, against having its CPUs to itself.
  double pace() const { return pace_; }

 private:
  void judge_coupling(const ThreadSample& sample, Duration thawed, double use);
  void let_go(Duration next_time);
  void judge_busy(bool saturated, Duration thawed);
  void judge_load(double demand, Duration thawed);

  gang::Activity activity_;
  double pace_ = 1;
  bool takes_turns_ = false;
  Duration observed_{};
  double load_ = 0;

  Duration spin_needed_ = kShortestSpin;  // The joint stretch that makes it coupled.
  Duration last_stretch_{};
  bool stretch_began_apart_ = false;
  double confidence_ = 0;  // That it is still coupled.
  Duration coupled_for_{};

  Duration saturation_needed_ = kShortestSaturation;
  Duration saturated_for_{};
};

}  // namespace psched::daemon
