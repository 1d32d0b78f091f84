// Each of the two policies can be replaced by one that is written against its interface alone.
#include "gang/policy/policies.h"

#include "gang/rotation/rotation.h"
#include "gang/state/room.h"
#include "rig.h"

namespace psched::gang {
namespace {

// The narrowest application goes first, and nothing is earmarked, backfilled or preempted.
class NarrowestFirst : public AdmissionPolicy {
 public:
  Ticket ticket_for(const Posting& posting) const override { return posting.request.pes(); }

  bool admit(AdmissionControls& controls) override {
    const std::vector<PostedList::Entry>& entries = controls.state().posted().entries();
    while (!entries.empty()) {
      const Application& app = *entries.front().app;
      std::optional<Places> places = would_admit(controls.state(), app);
      if (!places) break;
      controls.launch(app, std::move(*places));
    }
    return true;
  }

  std::optional<Places> would_admit(const State& state, const Application& app) const override {
    return state.placer().place(*app.shape, room_for(state, app.posting, {}));
  }
};

// Every gang is a party of its own with a slice of 7 ms, and the newest has every turn.
class NewestAlone : public SlicingPolicy {
 public:
  PartyList group(Applications gangs, const PartyRules& rules) const override {
    PartyList parties;
    for (const Application* app : gangs) parties.emplace_back(rules).add_resident(*app);
    return parties;
  }
  void add_guests(PartyList&) const override {}
  std::vector<Duration> slices(const PartyList& parties, Duration) const override {
    return std::vector<Duration>(parties.size(), milliseconds(7));
  }
  std::vector<double> weights(Applications gangs) const override {
    return std::vector<double>(gangs.size(), 1);
  }
  TurnOrder turn_order() const override {
    return [](const Contender& left, const Contender& right) { return left.apid > right.apid; };
  }
};

class LosesAGang : public NewestAlone {
 public:
  PartyList group(Applications gangs, const PartyRules& rules) const override {
    return NewestAlone::group(gangs.first(std::min<std::size_t>(gangs.size(), 1)), rules);
  }
};

Rig rig_with(Policies policies, const std::vector<std::string>& assignments = {}) {
  const Hardware hardware = uniform(1, 4);
  Rig rig(hardware, assignments);
  rig.scheduler = Scheduler(hardware, rig.settings, std::move(policies));
  return rig;
}

// The widths of three waiting applications, in the order in which they are launched.
std::vector<std::size_t> launch_order(Policies policies) {
  Rig rig = rig_with(std::move(policies), {kSpaceSharing});
  rig.post(wide(4));
  rig.take<Launch>();
  for (const unsigned pes : {4, 3, 2}) rig.post(wide(pes));
  while (!rig->timetable().gangs.empty()) rig.exit(rig->timetable().gangs.front().apid);
  std::vector<std::size_t> widths;
  for (const Launch& launch : rig.take<Launch>()) widths.push_back(launch.places.size());
  return widths;
}

TEST(Policies, AnotherAdmissionPolicyDecidesTheOrder) {
  EXPECT_THAT(launch_order({}), ElementsAre(4, 3, 2));
  EXPECT_THAT(launch_order({.admission = std::make_unique<NarrowestFirst>()}),
              ElementsAre(2, 3, 4));
}

TEST(Policies, AnotherAdmissionPolicyDecidesOnPreemption) {
  const auto fit_of_urgent = [](Policies policies) {
    Rig rig = rig_with(std::move(policies), {kSpaceSharing});
    rig.post(wide(4));
    return rig.assess(wide(4, {.priority = 1})).fit;
  };
  EXPECT_EQ(fit_of_urgent({}), Fit::now);
  EXPECT_EQ(fit_of_urgent({.admission = std::make_unique<NarrowestFirst>()}), Fit::later);
}

TEST(Policies, AnotherSlicingPolicyDecidesPartiesSlicesAndTurns) {
  Rig rig = rig_with({.slicing = std::make_unique<NewestAlone>()});
  const Apid older = rig.post(on({0}));
  const Apid newer = rig.post(on({0}));
  ASSERT_FALSE(rig.cpus(older).intersects(rig.cpus(newer))) << "they could have run together";
  EXPECT_THAT(rig->parties(), ElementsAre(ElementsAre(older), ElementsAre(newer)));

  Rotation rotation;
  rotation.follow(rig->timetable());
  EXPECT_THAT(rotation.advance(rig.now, {}).thaw, ElementsAre(newer));
  EXPECT_EQ(rotation.next_switch(), rig.now + milliseconds(7));
  EXPECT_THAT(rotation.advance(rig.now + milliseconds(7), {}).thaw, IsEmpty());
}

TEST(Policies, ASlicingPolicyThatLosesAGangIsCaught) {
  Rig rig = rig_with({.slicing = std::make_unique<LosesAGang>()});
  rig.post(wide(1));
  EXPECT_THROW(rig.post(wide(1)), std::logic_error);
}

}  // namespace
}  // namespace psched::gang
