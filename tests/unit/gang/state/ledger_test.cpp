// The ledgers keep their invariants.
#include <type_traits>

#include "gang/state/party.h"
#include "gang/state/state.h"
#include "rig.h"

namespace psched::gang {
namespace {

// No way through a const State leads to a record that can be changed.
using ConstState = const State&;
static_assert(
    std::is_same_v<decltype(*std::declval<ConstState>().launched()[0]), const Application&>);
static_assert(
    std::is_same_v<decltype(*std::declval<ConstState>().posted().oldest()), const Application&>);
static_assert(std::is_same_v<decltype(std::declval<ConstState>().applications().find({})),
                             const Application&>);

TEST(Party, RefusesAGangThatSharesACpu) {
  const Application left{.cpus = {0, 1}};
  const Application middle{.cpus = {1, 2}};
  const Application right{.cpus = {2, 3}};
  Party party(PartyRules{});
  EXPECT_TRUE(party.add_resident(left));
  EXPECT_FALSE(party.add_resident(middle));
  EXPECT_FALSE(party.add_guest(middle));
  EXPECT_TRUE(party.add_guest(right));
  EXPECT_EQ(party.resident_cpus(), left.cpus);
  EXPECT_EQ(party.cpus(), left.cpus | right.cpus);
  EXPECT_FALSE(party.add_resident({.cpus = {4}})) << "residents come before guests";
}

TEST(Party, KeepsWithinItsMemoryUnlessOneGangAloneIsLarger) {
  const Application large{.cpus = {0}, .charge = {{0, 3 * kGiB}}};
  const Application small{.cpus = {1}, .charge = {{0, kGiB}}};
  Party party({.memory_limit = 2 * kGiB});
  EXPECT_TRUE(party.add_resident(large));
  EXPECT_FALSE(party.add_resident(small));
}

class Ledgers : public testing::Test {
 protected:
  const Application& post(std::uint64_t apid) {
    state.post({.apid = Apid{apid}, .request = one({.memory_per_pe = kGiB})}, {});
    return state.applications().find(Apid{apid});
  }

  State state{uniform(1, 2), Settings{}};
  const Places on_cpu_0{{.cpus = {0}}};
};

TEST_F(Ledgers, AllFollowALaunchAPreemptionAndAnExit) {
  const Application& app = post(1);
  const Bytes free = state.memory().room().total;
  state.set_earmarks({{.apid = app.apid(), .cpus = {0}}});
  state.launch(app, {on_cpu_0}, {});
  EXPECT_THAT(state.posted().lines(), IsEmpty());
  EXPECT_TRUE(state.earmarks().empty());
  EXPECT_EQ(state.account(0).launched(), 1);
  EXPECT_EQ(state.cpus().idle(), CpuSet{1});
  EXPECT_EQ(state.memory().room().total, free - kGiB);
  EXPECT_THAT(state.parties().taken(), ElementsAre(CpuSet{0}));
  EXPECT_THAT(state.take_actions(), SizeIs(1));

  state.end_decision(true);
  state.set_preempted(app, true);
  EXPECT_TRUE(state.needs_decision());
  EXPECT_EQ(state.cpus().idle(), state.machine().cpus());
  EXPECT_EQ(state.cpus().unoccupied(), CpuSet{1});
  EXPECT_THAT(state.parties().taken(), ElementsAre(CpuSet{}));

  state.remove(app);
  EXPECT_EQ(state.account(0).launched(), 0);
  EXPECT_EQ(state.cpus().unoccupied(), state.machine().cpus());
  EXPECT_EQ(state.memory().room().total, free);
}

}  // namespace
}  // namespace psched::gang
