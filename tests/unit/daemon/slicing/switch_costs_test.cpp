#include "psched/daemon/slicing/switch_costs.h"

#include <gtest/gtest.h>

namespace psched::daemon {
namespace {

TEST(SwitchCosts, OnlyALastingChangeIsReported) {
  SwitchCosts costs;
  std::vector<Duration> reported;
  for (const int each : {100, 100, 110, 90'000, 95, 105, 400, 400, 400, 400, 400, 400}) {
    if (const auto cost = costs.add(Apid{1}, Duration(each))) reported.push_back(*cost);
  }
  EXPECT_EQ(reported, (std::vector{Duration(100), Duration(400)}));
}

}  // namespace
}  // namespace psched::daemon
