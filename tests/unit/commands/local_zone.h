// A fixture for tests of local time.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <ctime>

namespace psched::commands {

// Two hours east of Greenwich in summer, where kWallNow is 10:46:21 on a Wednesday.
class InCentralEurope : public testing::Test {
  void SetUp() override {
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();
  }
  void TearDown() override {
    unsetenv("TZ");
    tzset();
  }
};

}  // namespace psched::commands
