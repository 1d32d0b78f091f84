#include "gang/queue/eviction.h"

#include "rig.h"

namespace psched::gang {
namespace {

class EvictionTest : public testing::Test {
 public:
  Apid post(unsigned gigabytes, int priority = 0) {
    return rig.post(one({.memory_per_pe = gigabytes * kGiB}, {.priority = priority}));
  }
  std::vector<Apid> evicted(std::optional<Apid> unfit = std::nullopt) {
    return choose_evictions(rig->state(), [=](Apid apid) { return apid != unfit; });
  }

  Rig rig{uniform(1, 4)};
};

TEST_F(EvictionTest, JustEnoughGoesAndTheLeastImportantFirst) {
  const Apid large = post(8);
  const Apid humble = post(3, -1);
  post(3);
  EXPECT_THAT(evicted(), IsEmpty());
  const Apid small = post(4, 1);
  EXPECT_THAT(evicted(), ElementsAre(humble));
  EXPECT_THAT(evicted(humble), ElementsAre(large));
  rig.exit(small);
  post(10, 1);
  EXPECT_THAT(evicted(), ElementsAre(humble, large));
}

TEST_F(EvictionTest, NobodyGoesForAnEqualOrInVain) {
  const Apid large = post(10);
  post(3);
  const Apid equal = post(8);
  EXPECT_THAT(evicted(), IsEmpty());
  rig.exit(equal);
  post(8, 1);
  EXPECT_THAT(evicted(large), IsEmpty());
}

TEST(Eviction, OnlyMemoryOnItsOwnNodesHelps) {
  Rig rig(uniform(3, 2));
  const auto post = [&](Nid nid, int priority) {
    Request request = on({nid});
    request.parts[0].memory_per_pe = 10 * kGiB;
    request.priority = priority;
    return rig.post(request);
  };
  post(0, -1);
  const Apid in_the_way = post(1, 0);
  EXPECT_FALSE(rig.launched(post(1, 1)));
  EXPECT_THAT(choose_evictions(rig->state(), [](Apid) { return true; }), ElementsAre(in_the_way));
}

}  // namespace
}  // namespace psched::gang
