#include "psched/daemon/slicing/gang.h"

#include <gtest/gtest.h>

namespace psched::daemon {
namespace {

Time second(int count) { return Time(std::chrono::seconds(count)); }

TEST(GangClocks, ACoupledGangIsChargedForItsTurnsAndFillsForNothing) {
  Gang gang(Apid{1}, nullptr, {});
  gang.set_mode(gang::Mode::running, second(1));
  gang.set_mode(gang::Mode::filling, second(3));
  gang.set_mode(gang::Mode::frozen, second(7));
  EXPECT_EQ(gang.clocks(second(9)).in_slices, std::chrono::seconds(2));
  EXPECT_EQ(gang.clocks(second(9)).thawed, std::chrono::seconds(6));
}

TEST(GangClocks, OneThatSharesItsCpusIsChargedAtItsPace) {
  Gang gang(Apid{1}, nullptr, {});
  gang.set_mode(gang::Mode::running, second(0));
  gang.set_pace(0.25, second(1));
  gang.set_mode(gang::Mode::filling, second(5));
  gang.set_mode(gang::Mode::frozen, second(9));
  EXPECT_EQ(gang.in_slices(second(20)), std::chrono::seconds(3));
}

}  // namespace
}  // namespace psched::daemon
