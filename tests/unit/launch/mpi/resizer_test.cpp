#include "psched/launch/mpi/resizer.h"

#include <gtest/gtest.h>

namespace psched::launch {
namespace {

// As "1>3 to 1-2": the change, and the PEs that are told of it.
std::string told(const Resizer::Actions& actions, AdaptKind kind) {
  const auto [first, end] = actions.recipients;
  if (first >= end || actions.message.kind != kind) return "nobody";
  return std::to_string(actions.message.old_size) + ">" + std::to_string(actions.message.new_size) +
         " to " + std::to_string(first) + "-" + std::to_string(end - 1);
}

TEST(Resizer, SleepersWakeOnlyWhenTheOthersWaitForThem) {
  Resizer resizer(1, 4, false);
  EXPECT_EQ(resizer.receive({kAdaptReady}).settled_at, 1);
  EXPECT_EQ(told(resizer.want(3), kAdaptResize), "1>3 to 0-0");
  EXPECT_EQ(told(resizer.receive({kAdaptBegun}), kAdaptJoin), "1>3 to 1-2");
  EXPECT_EQ(resizer.receive({kAdaptDone}).settled_at, 3);
  EXPECT_EQ(told(resizer.receive({kAdaptFinished}), kAdaptQuit), "3>3 to 3-3");
  EXPECT_EQ(told(resizer.want(2), kAdaptResize), "nobody");
}

TEST(Resizer, OneChangeIsFinishedBeforeTheLatestWishIsPassedOn) {
  Resizer resizer(4, 4, false);
  resizer.receive({kAdaptReady});
  resizer.want(3);
  EXPECT_EQ(told(resizer.want(1), kAdaptResize), "nobody");
  resizer.want(2);
  EXPECT_EQ(told(resizer.receive({kAdaptBegun}), kAdaptJoin), "nobody");
  const Resizer::Actions next = resizer.receive({kAdaptDone});
  EXPECT_EQ(told(next, kAdaptResize), "3>2 to 0-0");
  EXPECT_FALSE(next.settled_at);
}

TEST(Resizer, TheProgramWorksOnUntilSpawnedPesAreReady) {
  Resizer resizer(1, 4, true);
  resizer.receive({.kind = kAdaptReady, .port = "here"});
  EXPECT_EQ(resizer.want(3).to_start.end, 3);
  EXPECT_EQ(told(resizer.receive({kAdaptAsleep}), kAdaptResize), "nobody");
  EXPECT_EQ(told(resizer.receive({kAdaptAsleep}), kAdaptResize), "1>3 to 0-0");
  EXPECT_STREQ(resizer.receive({kAdaptBegun}).message.port, "here");
}

}  // namespace
}  // namespace psched::launch
