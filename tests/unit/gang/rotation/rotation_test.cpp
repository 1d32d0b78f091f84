#include "gang/rotation/rotation.h"

#include <set>

#include "rig.h"

namespace psched::gang {
namespace {

// A scheduler and a rotation on a simulated clock, with 100 ms slices.
class Host {
 public:
  explicit Host(unsigned cpus = 2)
      : rig(uniform(1, cpus), {"/Gang/SliceMs=100", "/Gang/CpuOversubscription=16"}) {}

  Apid launch(bool out_of_turn = false, UserId uid = 1, std::optional<std::uint64_t> job = {},
              unsigned pes = 2) {
    Posting posting = rig.posting(wide(pes), uid);
    posting.spanning_job = job;
    rig.post(posting);
    rotation.follow(rig->timetable());
    if (out_of_turn) rotation.request_slice(posting.apid);
    advance();
    return posting.apid;
  }
  void exit(Apid apid) {
    rig.exit(apid);
    running.erase(apid);
    follow();
  }
  void follow() {
    rig.decide();
    rotation.follow(rig->timetable());
    advance();
  }
  void advance() {
    last = rotation.advance(rig.now, WallTime(rig.now.time_since_epoch() + wall_offset));
    for (const Apid apid : last.freeze) EXPECT_EQ(running.erase(apid), 1);
    for (const Apid apid : last.thaw) EXPECT_TRUE(running.insert(apid).second);
  }
  void run(int span_ms) {
    for (const Time end = rig.now + milliseconds(span_ms); rig.now < end;) {
      const Time until = std::min(end, rotation.next_switch().value_or(end));
      ASSERT_GT(until, rig.now);
      for (const Apid apid : running) ran[apid] += until - rig.now;
      rig.now = until;
      if (rotation.next_switch() == until) advance();
    }
  }

  Rig rig;
  Rotation rotation;
  Duration wall_offset{};
  Switch last;
  std::set<Apid> running;
  std::map<Apid, Duration> ran;
};

TEST(Rotation, HasNoTimerWithOneParty) {
  Host host;
  const Apid alone = host.launch(true);
  EXPECT_THAT(host.running, ElementsAre(alone));
  EXPECT_EQ(host.rotation.next_switch(), std::nullopt);
}

TEST(Rotation, AGangThatSuspendsItselfBeforeItsSliceEndsGoesToTheBack) {
  Host host;
  const Apid cheat = host.launch();
  for (int other = 0; other < 3; ++other) host.launch();
  for (int step = 0; step < 80; ++step) {
    const bool in_turn = host.running.contains(cheat);
    host.run(in_turn ? 90 : 100);
    if (!in_turn) continue;
    for (const bool on : {true, false}) {
      host.rig->suspend(cheat, on);
      host.follow();
    }
  }
  EXPECT_EQ(host.ran[cheat], 20 * milliseconds(90));
}

TEST(Rotation, TakesPartiesInTurnAndLeavesAGangThatIsInBoth) {
  Host host(3);
  const Apid first = host.launch();
  const Apid always = host.launch(false, 1, {}, 1);
  const Apid second = host.launch();
  host.run(1000);
  EXPECT_THAT(host.last.freeze, ElementsAre(second));
  EXPECT_THAT(host.last.thaw, ElementsAre(first));
  EXPECT_EQ(host.ran[first], milliseconds(500));
  EXPECT_EQ(host.ran[always], milliseconds(1000));
}

TEST(Rotation, ANewGangRunsAtOnceAndTheOldOneKeepsTheRestOfItsSlice) {
  Host host;
  const Apid old = host.launch();
  host.run(1030);
  const Apid fresh = host.launch(true);
  EXPECT_THAT(host.running, ElementsAre(fresh));
  host.run(100);
  EXPECT_THAT(host.running, ElementsAre(old));
  EXPECT_EQ(host.rotation.next_switch(), host.rig.now + milliseconds(70));
}

TEST(Rotation, BackToBackShortLaunchesDoNotWait) {
  Host host;
  host.launch();
  for (int count = 0; count < 500; ++count) {
    const Apid brief = host.launch(true);
    ASSERT_THAT(host.running, ElementsAre(brief)) << count;
    host.run(3);
    host.exit(brief);
    host.run(2);
  }
}

TEST(Rotation, AStreamOfLaunchesStarvesNobodyAndSpendsOnlyItsOwnersBudget) {
  Host host;
  const Apid old = host.launch(false, 2);
  for (int count = 0; count < 100; ++count) {
    const Apid brief = host.launch(true);
    if (host.running.contains(old)) {
      const Apid other = host.launch(true, 3);
      EXPECT_THAT(host.running, ElementsAre(other));
      host.exit(other);
    }
    host.run(90);
    host.exit(brief);
  }
  EXPECT_GT(host.ran[old], milliseconds(9000 / 5));
}

TEST(Rotation, GangsLaunchedTogetherAllStartSoon) {
  Host host;
  host.launch();
  const std::vector<Apid> burst{host.launch(true), host.launch(true), host.launch(true)};
  host.run(30);
  for (const Apid apid : burst) EXPECT_GT(host.ran[apid], Duration::zero());
}

TEST(Rotation, ANewTimetableDoesNotRestartTheSlice) {
  Host host;
  const Apid first = host.launch();
  const Apid second = host.launch();
  for (int count = 0; count < 200; ++count) {
    host.exit(host.launch());
    host.run(5);
  }
  EXPECT_EQ(host.ran[first], milliseconds(500));
  EXPECT_EQ(host.ran[second], milliseconds(500));
}

TEST(Rotation, ANewSliceLengthAndAnExitTakeEffectAtOnce) {
  Host host;
  host.launch();
  const Apid second = host.launch();
  const Apid third = host.launch();
  host.run(50);
  host.rig.set("/Gang/SliceMs=10");
  host.follow();
  EXPECT_THAT(host.running, ElementsAre(second));
  host.exit(second);
  EXPECT_THAT(host.running, ElementsAre(third));
  EXPECT_EQ(host.rotation.next_switch(), host.rig.now + milliseconds(10));
}

TEST(Rotation, ASuspendedGangStopsAtOnceAndGetsAShortSliceForASignal) {
  Host host;
  const Apid other = host.launch();
  const Apid stopped = host.launch(true);
  host.rig->suspend(stopped, true);
  host.follow();
  EXPECT_THAT(host.running, ElementsAre(other));
  host.rotation.request_slice(stopped);
  host.advance();
  EXPECT_THAT(host.running, ElementsAre(stopped));
  host.run(1000);
  EXPECT_EQ(host.ran[stopped], milliseconds(50));
  EXPECT_EQ(host.rotation.next_switch(), std::nullopt);
}

TEST(Rotation, ASleeperStaysThawed) {
  Host host;
  const Apid sleeper = host.launch();
  const Apid worker = host.launch();
  host.rig->report_asleep(sleeper, true);
  host.follow();
  EXPECT_THAT(host.running, ElementsAre(sleeper, worker));
}

TEST(Spanning, JobsRunInStepWhateverOrderTheyCameIn) {
  Host left;
  Host right;
  const Apid left_part = left.launch(false, 1, 11);
  left.launch(false, 1, 12);
  right.launch(false, 1, 12);
  const Apid right_part = right.launch(false, 1, 11);
  for (int step = 0; step < 1000; ++step) {
    ASSERT_EQ(left.running.contains(left_part), right.running.contains(right_part));
    ASSERT_THAT(left.running, SizeIs(1));
    left.run(37);
    right.run(37);
  }
  EXPECT_NEAR(to_seconds(left.ran[left_part]), 37.0 / 2, 3);
}

TEST(Spanning, LocalGangsGetTheirShareAndAClockStepStallsNothing) {
  Host host;
  const Apid spanning = host.launch(false, 1, 11);
  const Apid first = host.launch();
  const Apid second = host.launch();
  for (const Duration step : {Duration{}, Duration(-hours(1)), Duration(hours(5))}) {
    host.wall_offset += step + hours(step == Duration{} ? 100 : 0);
    host.ran.clear();
    host.run(6000);
    EXPECT_GE(host.ran[spanning], milliseconds(3800));
    EXPECT_GE(std::min(host.ran[first], host.ran[second]), milliseconds(800));
  }
}

}  // namespace
}  // namespace psched::gang
