#include "psched/daemon/slicing/weight_tree.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <utility>

namespace psched::daemon {
namespace {

class CgroupWeights : public testing::Test {
 public:
  using Written = std::map<std::string, unsigned>;
  using enum gang::Mode;

  Written apply() {
    tree.apply();
    return std::exchange(written, {});
  }

  Written written;
  WeightTree tree{[this](const std::string& group, unsigned weight) { written[group] = weight; }};
};

TEST_F(CgroupWeights, AMirrorWeighsWhatItsRunningGangsDoTogether) {
  tree.set("/t/app1", {running, 70});
  tree.set("/t/from-all/from-ann/app2", {running, 50});
  tree.set("/t/from-all/from-ann/app3", {running, 25});
  tree.set("/t/from-all/from-ann/app4", {frozen, 100});
  tree.set("/t/from-all/app5", {running, 10});
  const Written weights = apply();
  EXPECT_EQ(weights.at("/t/from-all/from-ann"), 75);
  EXPECT_EQ(weights.at("/t/from-all"), 85);
  EXPECT_EQ(weights.at("/t/app1"), 70);
  EXPECT_FALSE(weights.contains("/t"));

  tree.remove("/t/from-all/from-ann/app2");
  EXPECT_EQ(apply(), (Written{{"/t/from-all/from-ann", 25}, {"/t/from-all", 35}}));
}

TEST_F(CgroupWeights, SleepersAddNothingToAMirrorYetCanWakeInIt) {
  for (int app = 1; app <= 20; ++app)
    tree.set(fmt::format("/t/from-ann/app{}", app), {running, 100, 0});
  EXPECT_EQ(apply().at("/t/from-ann"), 100);
  tree.set("/t/from-ann/app21", {running, 50});
  EXPECT_EQ(apply().at("/t/from-ann"), 50);
}

TEST_F(CgroupWeights, AMirrorIsIdleOnlyWhileAllThatAreThawedInItFill) {
  tree.set("/t/from-ann/app1", {filling, 100});
  tree.set("/t/from-ann/app2", {running, 200});
  EXPECT_EQ(apply().at("/t/from-ann"), 200);
  tree.set("/t/from-ann/app2", {frozen, 200});
  EXPECT_EQ(apply(), (Written{{"/t/from-ann", WeightTree::kIdle}}));
  tree.set("/t/from-ann/app1", {frozen, 100});
  EXPECT_EQ(apply(), (Written{{"/t/from-ann", 200}, {"/t/from-ann/app1", 100}}));
}

TEST_F(CgroupWeights, PlainTurnsWriteNothing) {
  tree.set("/t/from-ann/app1", {running, 200});
  apply();
  for (const gang::Mode mode : {frozen, running}) {
    tree.set("/t/from-ann/app1", {mode, 200});
    EXPECT_EQ(apply(), Written());
  }
}

TEST_F(CgroupWeights, RatiosHoldPastTheKernelsLargestWeight) {
  for (int app = 0; app < 256; ++app) {
    tree.set(fmt::format("/t/from-ann/app{}", app), {running, 100});
    tree.set(fmt::format("/t/from-bob/app{}", app), {running, 50});
  }
  const Written weights = apply();
  EXPECT_LE(weights.at("/t/from-ann"), 10'000);
  EXPECT_EQ(weights.at("/t/from-ann"), 2 * weights.at("/t/from-bob"));
}

TEST_F(CgroupWeights, AMirrorThatIsMadeAgainIsWrittenAgain) {
  tree.set("/t/from-ann/app1", {running, 30});
  apply();
  tree.remove("/t/from-ann/app1");
  tree.set("/t/from-ann/app2", {running, 30});
  EXPECT_EQ(apply().at("/t/from-ann"), 30);
}

}  // namespace
}  // namespace psched::daemon
