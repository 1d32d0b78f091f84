#include "psched/daemon/monitor/activity_estimator.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace psched::daemon {
namespace {

// The span that averages are taken over.
constexpr Duration kMemory = std::chrono::milliseconds(300);
constexpr Duration kLastingPhase = std::chrono::seconds(1);
// A freeze takes some microseconds for each thread.
constexpr std::size_t kMostThreadsToFreeze = 256;

double ratio(Duration part, Duration whole) {
  return whole > Duration::zero() ? to_seconds(part) / to_seconds(whole) : 0;
}

// How long a sign must last next time. It doubles whenever the phase proves short, so that a
// program is not followed to and fro.
Duration patience_after(Duration phase, Duration needed, Duration least) {
  return phase < kLastingPhase ? std::min(needed * 2, kLastingPhase) : least;
}

}  // namespace

void ActivityEstimator::add(const ThreadSample& sample, Duration thawed, Duration cpu_time,
                            unsigned width) {
  const double use = ratio(std::max(cpu_time, Duration::zero()), thawed);
  // The threads that are not followed are taken to queue as much as those that are.
  const double queueing = std::min(use * (1 + ratio(sample.queued, sample.ran)),
                                   std::max(use, static_cast<double>(sample.threads)));
  const double demand = std::max<double>(queueing, sample.unblocked);
  const double wanted = std::min<double>(demand, width);
  pace_ = std::clamp(1 - (wanted - use) / std::max(1.0, wanted), 0.0, 1.0);

  judge_load(demand, thawed);
  judge_coupling(sample, thawed, use);
  judge_busy(sample.unblocked >= std::min(width, ThreadSample::kMostThreads), thawed);
  activity_.slow_to_freeze = sample.threads > kMostThreadsToFreeze;
}

// Quick to couple, since each moment apart is lost, and slower to let go.
void ActivityEstimator::judge_coupling(const ThreadSample& sample, Duration thawed, double use) {
  constexpr double kAsleep = 0.05;
  constexpr double kMostFromOneSample = 0.25;
  const Duration before = std::exchange(last_stretch_, sample.joint_stretch);
  if (!activity_.coupled) {
    activity_.coupled = sample.joint_stretch >= spin_needed_;
    stretch_began_apart_ = spin_needed_ > kShortestSpin;
    confidence_ = 1;
    coupled_for_ = {};
    return;
  }
  coupled_for_ += thawed;
  const bool blocked = sample.joint_stretch < before;
  if (blocked && !std::exchange(stretch_began_apart_, false) && before < kLastingPhase &&
      before >= spin_needed_ * 4 / 5) {
    // Running together has not shortened its stretches. Should they grow now, it does spin.
    return let_go(before * 3 / 2);
  }
  // A pause of all its threads says nothing of how they wait for one another.
  if (sample.runnable == 0 && use < kAsleep) return;
  const double sign = sample.joint_stretch >= kShortestSpin ? 1 : 0;
  confidence_ += (sign - confidence_) * std::min(ratio(thawed, kMemory), kMostFromOneSample);
  if (confidence_ < 0.5) let_go(patience_after(coupled_for_, spin_needed_, kShortestSpin));
}

void ActivityEstimator::let_go(Duration next_time) {
  activity_.coupled = false;
  spin_needed_ = next_time;
}

void ActivityEstimator::judge_busy(bool saturated, Duration thawed) {
  if (activity_.busy && !saturated) {
    saturation_needed_ = patience_after(saturated_for_, saturation_needed_, kShortestSaturation);
  }
  saturated_for_ = saturated ? saturated_for_ + thawed : Duration();
  activity_.busy = (activity_.coupled || takes_turns_) && saturated_for_ >= saturation_needed_;
}

void ActivityEstimator::judge_load(double demand, Duration thawed) {
  constexpr double kLeastChange = 0.08;
  constexpr double kLeastRelativeChange = 0.2;
  observed_ = std::min(observed_, kMemory) + thawed;
  load_ += (demand - load_) * ratio(thawed, observed_);
  // That of a coupled gang decides nothing.
  if (activity_.coupled) return;
  const double change = std::abs(load_ - activity_.load);
  if (change > std::max(kLeastChange, activity_.load * kLeastRelativeChange))
    activity_.load = load_;
}

}  // namespace psched::daemon
