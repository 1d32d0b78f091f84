#include "psched/daemon/monitor/activity_estimator.h"

#include <gtest/gtest.h>

namespace psched::daemon {
namespace {

using std::chrono::milliseconds;

// A gang of two threads with memory in common, sampled every 10 ms.
class Estimating : public testing::Test {
 public:
  // They get `part` of their CPUs, and block whenever they have had `between_blocks`.
  void work(milliseconds span, Duration between_blocks = Duration::max(), double part = 1) {
    const auto each = std::chrono::round<Duration>(kPeriod * part);
    for (; span > Duration::zero(); span -= kPeriod) {
      stretch_ += each;
      const bool blocked = stretch_ > between_blocks;
      if (blocked) stretch_ = {};
      add({.ran = 2 * each,
           .queued = 2 * (kPeriod - each),
           .runnable = 2,
           .unblocked = blocked ? 0U : 2U,
           .joint_stretch = stretch_,
           .threads = 2});
    }
  }
  void sleep(milliseconds span) {
    stretch_ = {};
    for (; span > Duration::zero(); span -= kPeriod) add({.threads = 2});
  }
  const gang::Activity& activity() const { return estimator.activity(); }

  ActivityEstimator estimator;
  Duration coupled_for{};

 private:
  static constexpr milliseconds kPeriod{10};

  void add(const ThreadSample& sample) {
    estimator.add(sample, kPeriod, sample.ran, 2);
    if (activity().coupled) coupled_for += kPeriod;
  }

  Duration stretch_{};
};

TEST_F(Estimating, ThreadsThatNeverBlockAreCoupledAtOnceAndBusySoon) {
  work(milliseconds(10));
  EXPECT_TRUE(activity().coupled && !activity().busy);
  work(milliseconds(30));
  EXPECT_TRUE(activity().busy);
  sleep(milliseconds(10));
  EXPECT_FALSE(activity().busy);
}

TEST_F(Estimating, ThreadsThatBlockOftenAreIndependent) {
  work(milliseconds(1000), milliseconds(2));
  EXPECT_EQ(coupled_for, Duration::zero());
  EXPECT_NEAR(activity().load, 2, 0.1);
}

TEST_F(Estimating, ThreadsThatBlockNoSoonerForRunningTogetherAreLetGo) {
  work(milliseconds(5000), milliseconds(50));
  EXPECT_LT(coupled_for, milliseconds(250));
}

TEST_F(Estimating, AChangeOfPhaseIsFollowedBothWays) {
  work(milliseconds(2000));
  work(milliseconds(400), milliseconds(1));
  EXPECT_FALSE(activity().coupled);
  work(milliseconds(20));
  EXPECT_TRUE(activity().coupled);
}

TEST_F(Estimating, APauseOfAllThreadsChangesNothing) {
  work(milliseconds(2000));
  sleep(milliseconds(2000));
  EXPECT_TRUE(activity().coupled);
}

TEST_F(Estimating, ThePaceIsWhatItGetsOfWhatItWants) {
  work(milliseconds(100), milliseconds(1), 0.25);
  EXPECT_NEAR(estimator.pace(), 0.25, 0.01);
  sleep(milliseconds(100));
  EXPECT_EQ(estimator.pace(), 1);
}

}  // namespace
}  // namespace psched::daemon
