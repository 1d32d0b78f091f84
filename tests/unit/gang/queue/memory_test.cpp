#include "rig.h"

namespace psched::gang {
namespace {

TEST(Memory, DeclaredMemoryCountsAgainstEachNode) {
  Rig rig(uniform(2, 4, kGiB));
  const Request big = one({.memory_per_pe = 600 * kMiB});
  const Apid first = rig.post(big);
  EXPECT_NE(rig.nodes(rig.post(big)), rig.nodes(first));
  const Apid third = rig.post(big);
  EXPECT_THAT(rig->reason(third), HasSubstr("2 mem"));
  rig.exit(first);
  EXPECT_TRUE(rig.launched(third));
}

TEST(Memory, OnePeMayNeedMoreThanANodeHoldsUnlessItIsConfined) {
  Rig rig(uniform(2, 4, kGiB));
  const Part large{.memory_per_pe = 1536 * kMiB};
  EXPECT_THAT(rig.refusal(one(large, {.strict_memory = true})), HasSubstr("drop -ss"));
  rig.post(one(large));
  EXPECT_EQ(rig->nodes()[1].memory_charged, 512 * kMiB);
  EXPECT_THAT(rig.refusal(one({.pes = 2, .memory_per_pe = kGiB})), HasSubstr("for applications"));
}

TEST(Memory, AFactorAboveOneNeedsSwapAndKeepsEachPartyResident) {
  Hardware hardware = uniform(1, 2, kGiB);
  const std::string factor = "/Gang/MemoryOversubscription=2";
  EXPECT_THAT(error_of([&] { Rig(hardware).set(factor); }), HasSubstr("needs swap"));
  hardware.swap = kGiB;
  Rig rig(hardware, {factor});
  for (int count = 0; count < 3; ++count) rig.post(one({.memory_per_pe = 800 * kMiB}));
  EXPECT_THAT(rig->parties(), SizeIs(2));
  EXPECT_THAT(rig->posted(), SizeIs(1));
}

}  // namespace
}  // namespace psched::gang
